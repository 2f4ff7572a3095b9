defaults: [base, _self_]

name: mawdoo3
_target_: longdoc.data.corpora.mawdoo3.load
language: ar
path: null # Your own copy, as a table or a folder for each class. null looks for mawdoo3 in LONGDOC_DATA.
text: text
label: label
encoding: null # null detects it.
keep_opening: false # An article's opening names its class, so the paper removes it.
test_share: 0.1
sizes:
  small: {train: 360, validation: 90, test: 300, max_words: 500}
  smoke: {train: 30, validation: 12, test: 18, max_words: 400}
