defaults: [base, _self_]

name: ecthr
_target_: longdoc.data.corpora.ecthr.violations
language: en
url: https://archive.org/download/ECHR-ACL2019/ECHR_Dataset.zip
keep_paragraph_numbers: false # They give the label away, so keep them only to compare with published scores.
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
