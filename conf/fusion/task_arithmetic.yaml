# Add the sum of what the sub-models learnt to their starting weights.
name: task_arithmetic
scale: 0.3 # The sum is multiplied by this. 1 / method.parts gives the mean.
