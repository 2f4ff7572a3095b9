defaults: [base, _self_]

name: lexglue_ecthr_a
_target_: longdoc.data.corpora.lexglue.ecthr
language: en
# The address names one revision, so that the data cannot change.
url: https://huggingface.co/datasets/coastalcph/lex_glue/resolve/c23fdff1a6bf74e0e1a71cb86f1e781d37da888c
task: ecthr_a
multilabel: true
none_class: true
keep_paragraph_numbers: true # The benchmark keeps them.
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
