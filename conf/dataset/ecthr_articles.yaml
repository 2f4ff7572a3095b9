defaults: [base, _self_]

name: ecthr_articles
_target_: longdoc.data.corpora.ecthr.articles
language: en
url: https://archive.org/download/ECHR-ACL2019/ECHR_Dataset.zip
keep_paragraph_numbers: false # They give the label away, so keep them only to compare with published scores.
multilabel: true
none_class: true
top_articles: 10 # The labels are this many of the articles that are most often violated in train.
sizes:
  smoke: {train: 32, validation: 12, test: 16, max_words: 800}
