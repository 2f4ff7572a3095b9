# Fit each linear layer to the sub-models' outputs by least squares, and average the rest.
name: regmean
off_diagonal: 0.9 # The entries off the diagonal of each Gram matrix are multiplied by this, to steady the fit.
examples: 256 # The layers of each sub-model are observed on this many examples.
