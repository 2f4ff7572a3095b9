# A mean with one weight for each sub-model, chosen on validation.
name: weighted
