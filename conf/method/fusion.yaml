name: fusion
_target_: longdoc.methods.fusion.Fusion
parts: 3 # Each document is cut into this many parts, and each part has a sub-model.
rounds: 3 # The sub-models are merged this many times, at most once an epoch, and go on from each merge. The paper has 1.
max_words: 400 # The most words in a chunk.
max_tokens: null # The most tokens in a chunk. null means all that the encoder takes.
held_out: 0.0 # The share of the training documents that is kept for fine-tuning the merged model. The paper has 0.2.
fine_tune_epochs: 1 # The epochs on those documents. 0 keeps the merged weights, and null means train.epochs.
# encoder leaves the classification layer out of the merge, as the paper's code does. hidden also leaves out the
# embeddings, as its text does.
merged_layers: all
pooling: attention # attention learns which chunks matter. The paper has mean, and there is also max.
