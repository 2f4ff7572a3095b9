name: auto # a Hugging Face name or a folder; auto is the scale's encoder for the data set's language
pooling: first # the first token's vector, or the mean of all
attention_dropout: 0.0 # checkpoints usually have 0.1, which rules out the fast attention kernels
