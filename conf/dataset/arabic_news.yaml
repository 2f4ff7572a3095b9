defaults: [base, _self_]

name: arabic_news
_target_: longdoc.data.corpora.arabic_news.load
language: ar
url: https://github.com/antcorpus/antcorpus.multisource.data/archive/f117ce4.tar.gz
min_words: 300 # Shorter articles are left out.
khaleej: null # The path of your own copy. null looks for Khaleej-2004 in LONGDOC_DATA.
watan: null # The path of your own copy. null looks for Watan-2004 in LONGDOC_DATA.
test_share: 0.1
sizes:
  small: {train: 360, validation: 90, test: 300, max_words: 500}
  smoke: {train: 30, validation: 12, test: 18, max_words: 400}
