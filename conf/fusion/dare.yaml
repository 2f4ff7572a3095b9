# Drop some of each sub-model's changes at random, scale up the rest, and add their sum to the starting weights.
name: dare
drop: 0.5 # The share of each sub-model's changes that is dropped.
scale: 0.3 # The sum of the changes is multiplied by this.
