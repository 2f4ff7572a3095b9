# Take a weighted mean of the sub-models, and choose the weights on validation.
name: weighted
