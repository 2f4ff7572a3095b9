defaults: [base, _self_]

name: scotus
_target_: longdoc.data.corpora.lexglue.scotus
language: en
url: https://huggingface.co/datasets/coastalcph/lex_glue/resolve/main
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
