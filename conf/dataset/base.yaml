# The keys that every data set shares. Any other key is an argument of the loader that _target_ names.
name: ???
_target_: ???
language: auto # or a code such as de; it chooses the default encoder and the rules for sentences
multilabel: false
none_class: false # multi-label scores count "no label" as one more class
split_seed: 0 # apart from the training seed, so that every run sees the same documents
validation_share: 0.1 # the shares apply to splits that are not given
test_share: 0.2 # 0 makes no test split
folds: null # a number cross-validates: every document is tested once
benchmark: null # true lets near-copies span splits, as published protocols do; null is true for built-in corpora
sizes:
  small: {train: 400, validation: 100, test: 300, max_words: 1000}
  smoke: {train: 48, validation: 16, test: 24, max_words: 800}
