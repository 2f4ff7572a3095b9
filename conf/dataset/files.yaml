defaults: [base, _self_]

name: files
_target_: longdoc.data.corpora.files.load
path: null # Required. Give a table, a folder, a zip archive or hf:owner/name, or a list of these.
validation_path: null
test_path: null
text: text # The column of texts, or a list of columns. A dotted path such as data.text reaches into nested records.
label: label # The column of labels, or a list of columns.
id: null # The column of ids. null uses the column called id, if there is one.
group: null # Documents that have the same value in this column stay in one split.
date: null # The documents with the newest dates in this column are held out.
encoding: null # null detects it.
separator: null # The separator of a CSV file. null detects it.
sheet: null # The sheet of a workbook.
subset: null # The configuration of a Hugging Face data set.
