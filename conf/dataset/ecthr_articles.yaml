defaults: [base, _self_]

name: ecthr_articles
_target_: longdoc.data.corpora.ecthr.articles
language: en
url: https://archive.org/download/ECHR-ACL2019/ECHR_Dataset.zip
keep_paragraph_numbers: false # they give the label away; keep them only to compare with published scores
multilabel: true
none_class: true
top_articles: 10
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
