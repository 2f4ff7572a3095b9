name: fusion
_target_: longdoc.methods.fusion.Fusion
parts: 3
max_words: 400 # of a chunk
max_tokens: null # of a chunk; null is all that the encoder takes
held_out: 0.2 # share of the training documents that is kept for fine-tuning the merged model
fine_tune_epochs: 1 # on those documents; 0 keeps the merged weights, and null is train.epochs
merged_layers: all # or encoder (not the head, as in the paper's code), or hidden (nor the embeddings, as in its text)
pooling: mean # or max
