defaults: [base, _self_]

name: lexglue_ecthr_a
_target_: longdoc.data.corpora.lexglue.ecthr
language: en
url: https://huggingface.co/datasets/coastalcph/lex_glue/resolve/main
task: ecthr_a
multilabel: true
none_class: true
keep_paragraph_numbers: true # as in the benchmark
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
