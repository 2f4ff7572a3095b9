# Use part of the data and a small encoder, so that methods can be compared on a CPU.
name: small
train: ${dataset.sizes.small.train}
validation: ${dataset.sizes.small.validation}
test: ${dataset.sizes.small.test}
max_words: ${dataset.sizes.small.max_words}
min_updates: 150
encoders: {en: minilm, ar: multilingual_minilm, other: multilingual_minilm, long: minilm}
