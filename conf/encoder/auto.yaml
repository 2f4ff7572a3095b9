name: auto # A Hugging Face name or a folder. auto chooses by the scale and the language of the documents.
pooling: first # first represents an input by its first token's vector, and mean by the mean of all its tokens.
attention_dropout: 0.0 # Pretrained models usually have 0.1, but the fast attention kernels need 0.
