name: hybrid
_target_: longdoc.methods.hybrid.Hybrid
max_tokens: 128 # of a chunk
sampled_chunks: 4 # of a document in each update; null is all. Validation and prediction read all.
fine_tune: true # false leaves the encoder as it is, and takes one forward pass over the text
linear: true # add a linear model of the words
opening_words: 50 # to that model, the words and pairs of words among this many first ones are features of their own
