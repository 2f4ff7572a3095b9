defaults: [base, _self_]

name: newsgroups
_target_: longdoc.data.corpora.newsgroups.load
language: en
url: http://qwone.com/~jason/20Newsgroups/20news-18828.tar.gz
sizes:
  small: {train: 1600, validation: 300, test: 800, max_words: 300}
  smoke: {train: 120, validation: 40, test: 60, max_words: 200}
