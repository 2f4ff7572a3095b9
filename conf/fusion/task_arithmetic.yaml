# Add the sum of what the sub-models learnt to their starting weights.
name: task_arithmetic
scale: 0.3 # of the sum; 1 / parts gives the mean
