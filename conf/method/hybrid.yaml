name: hybrid
_target_: longdoc.methods.hybrid.Hybrid
max_tokens: 128 # The most tokens in a chunk.
sampled_chunks: 4 # An epoch trains on this many chunks of each document, or with null on all. Prediction reads all.
fine_tune: true # false leaves the encoder as it is, so that training takes one forward pass over the text.
linear: true # Add a linear model of the words.
opening_words: 50 # That model has extra features for the words and pairs among this many first words.
