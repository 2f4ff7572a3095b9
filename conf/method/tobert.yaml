name: tobert
_target_: longdoc.methods.tobert.ToBERT
max_tokens: 200 # The most tokens in a chunk.
overlap: 0.25 # The share of a chunk that the next one repeats.
document_tokens: null # The most tokens that are read of a document. null means all.
joint: false # true trains the encoder in the second stage too. Otherwise that stage learns from cached chunk vectors.
residual: true # Add the chunks' pooled predictions, so that the second stage starts where the first ended.
pooling: attention # How those are pooled: attention learns which chunks matter, and mean weighs them evenly.
document_epochs: null # The epochs of the second stage. null means 10, or train.epochs when joint.
document_lr: 1.0e-3 # The learning rate of the layers that the second stage adds.
width: 128 # The width of the transformer over the chunks.
layers: 1
heads: 2
