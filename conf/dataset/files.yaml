defaults: [base, _self_]

name: files
_target_: longdoc.data.corpora.files.load
path: null # required: a table, a folder, a zip archive or hf:owner/name; or a list of them
validation_path: null
test_path: null
text: text # these five name columns; text and label may be lists, and any may be a dotted path
label: label
id: null # null takes a column called id, if there is one
group: null # documents that share a value stay in one split
date: null # the newest documents are the test split
encoding: null # null: detected
separator: null # null: detected
sheet: null # of a workbook
subset: null # of a Hugging Face data set
