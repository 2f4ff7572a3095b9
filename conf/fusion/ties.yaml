# Keep each sub-model's largest changes, and average those that agree in sign.
name: ties
keep: 0.2 # share of each sub-model's changes
scale: 1.0 # of the mean
