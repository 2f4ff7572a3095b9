defaults: [base, _self_]

name: scotus
_target_: longdoc.data.corpora.lexglue.scotus
language: en
# The address names one revision, so that the data cannot change.
url: https://huggingface.co/datasets/coastalcph/lex_glue/resolve/c23fdff1a6bf74e0e1a71cb86f1e781d37da888c
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
