# From the best sub-model down, keep each one that improves the mean on validation.
name: greedy_soup
