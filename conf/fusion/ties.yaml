# Keep each sub-model's largest changes, and average those that agree in sign.
name: ties
keep: 0.2 # The share of each sub-model's changes that is kept.
scale: 1.0 # The mean of those changes is multiplied by this.
