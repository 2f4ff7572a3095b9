name: tobert
_target_: longdoc.methods.tobert.ToBERT
max_tokens: 200 # of a chunk
overlap: 0.25 # the share of a chunk that the next one repeats
document_tokens: null # read of each document; null is all
joint: false # the second stage trains the encoder too; else it learns from cached chunk vectors
residual: true # add the mean of the chunk predictions, so that the second stage starts from the first
document_epochs: null # of the second stage; null is 10, or train.epochs when joint
document_lr: 1.0e-3
width: 128 # of the transformer
layers: 1
heads: 2
