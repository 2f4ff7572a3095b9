name: full
train: null # documents of each split; null is all
validation: null
test: null
max_words: null # words read of each document; null is all
min_updates: 150
encoders: {en: bert, ar: arabert, other: multilingual_minilm, long: longformer} # by language; long is for presets
