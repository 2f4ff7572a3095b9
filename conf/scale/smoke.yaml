# Use very little data, to check quickly that a run works. Its scores mean nothing.
name: smoke
train: ${dataset.sizes.smoke.train}
validation: ${dataset.sizes.smoke.validation}
test: ${dataset.sizes.smoke.test}
max_words: ${dataset.sizes.smoke.max_words}
min_updates: 24
encoders: {en: minilm, ar: multilingual_minilm, other: multilingual_minilm, long: minilm}
