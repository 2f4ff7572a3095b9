# Start with the best sub-model, and add each next one to the mean if that improves the validation score.
name: greedy_soup
