defaults: [base, _self_]

name: codiesp
_target_: longdoc.data.corpora.codiesp.load
language: es
url: https://zenodo.org/record/3837305/files/codiesp.zip
multilabel: true
top_categories: 20 # The labels are this many of the commonest diagnoses in train.
sizes:
  small: {train: 400, validation: 100, test: 250, max_words: 1000}
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
