defaults: [base, _self_]

name: case2022
_target_: longdoc.data.corpora.case2022.load
language: auto # The task has files in several languages.
path: null # The path of your own copy. null looks for case2022.json in LONGDOC_DATA.
validation_path: null
test_path: null # This file must have labels.
