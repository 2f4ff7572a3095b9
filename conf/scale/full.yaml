# Use all the data, and a base-size encoder.
name: full
train: null # This key and the next two limit the documents of each split. null uses them all.
validation: null
test: null
max_words: null # The run reads this many words of each document. null reads them all.
min_updates: 150
# The default encoder for each language. `long` is the one that the papers' presets use for method=longformer.
encoders: {en: bert, ar: arabert, other: multilingual_minilm, long: longformer}
