# Fit each linear layer to the sub-models' outputs by least squares, and average the rest.
name: regmean
off_diagonal: 0.9 # shrinks the Gram matrices towards their diagonals
examples: 256 # for each sub-model
