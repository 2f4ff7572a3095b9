defaults: [base, _self_]

name: cuad
_target_: longdoc.data.corpora.cuad.load
language: en
url: https://zenodo.org/record/4595826/files/CUAD_v1.zip
multilabel: true
sizes:
  small: {train: 300, validation: 50, test: 100, max_words: 4000}
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
