defaults: [base, _self_]

name: demo
_target_: longdoc.data.corpora.demo.load
language: en
seed: 0 # The seed from which the documents are generated.
sizes:
  small: {train: null, validation: null, test: null, max_words: null}
  smoke: {train: 48, validation: 16, test: 24, max_words: null}
