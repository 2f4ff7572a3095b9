# Every data set has these keys. Any other key is passed to the function that _target_ names.
name: ???
_target_: ???
language: auto # auto detects it, or give a code such as de. It chooses the default encoder and the sentence rules.
multilabel: false # Whether a document can have several labels.
none_class: false # Whether multi-label scores count "no label" as one more class.
split_seed: 0 # The seed of the splits. It is not the training seed, so that every run sees the same documents.
validation_share: 0.1 # The share of the documents for validation, if the data has no such split.
test_share: 0.2 # The same for test. 0 makes no test split.
folds: null # Give a number of folds to cross-validate, so that every document is tested once.
benchmark: null # true keeps near-copies in different splits, as published ones may. null is true for built-in corpora.
sizes: # The documents of each split, and the words of each document, that scale=small and scale=smoke use.
  small: {train: 400, validation: 100, test: 300, max_words: 1000}
  smoke: {train: 48, validation: 16, test: 24, max_words: 800}
