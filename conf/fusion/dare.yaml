# Task arithmetic after dropping changes at random and scaling up the rest.
name: dare
drop: 0.5 # share of each sub-model's changes
scale: 0.3 # of the sum
