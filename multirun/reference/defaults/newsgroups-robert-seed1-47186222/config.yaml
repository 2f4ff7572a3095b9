method:
  name: robert
  _target_: longdoc.methods.robert.RoBERT
  max_tokens: 200
  overlap: 0.25
  document_tokens: null
  joint: false
  residual: true
  pooling: attention
  document_epochs: null
  document_lr: 0.001
  width: 100
fusion:
  name: average
encoder:
  name: sentence-transformers/all-MiniLM-L6-v2
  label: minilm
  pooling: first
  attention_dropout: 0.0
train:
  epochs: 3
  batch_size: null
  min_updates: 150
  batch_tokens: null
  lr: null
  frozen_layers: 0.0
  probe_examples: 512
  head_lr_factor: 10.0
  warmup: 0.1
  weight_decay: 0.01
  patience: 3
  class_weights: none
  calibration: auto
  threshold: null
trainer:
  accelerator: auto
  devices: 1
  precision: auto
  gradient_clip_val: 1.0
  enable_progress_bar: true
normalize_arabic: true
seed: 1
dataset:
  name: newsgroups
  _target_: longdoc.data.corpora.newsgroups.load
  language: en
  multilabel: false
  none_class: false
  split_seed: 0
  validation_share: 0.1
  test_share: 0.2
  folds: null
  benchmark: null
  url: http://qwone.com/~jason/20Newsgroups/20news-18828.tar.gz
scale:
  name: small
  train: 1600
  validation: 300
  test: 800
  max_words: 300
  encoders:
    en: minilm
    ar: multilingual_minilm
    other: multilingual_minilm
    long: minilm
wandb:
  mode: disabled
  project: longdoc
  entity: null
  group: defaults
  log_model: false
output: multirun/reference/defaults/newsgroups-robert-seed1-47186222
published: null
fingerprints:
  train: a7cfb2e14d6eb1ac
  validation: 6553cd11df011f98
  test: 77d2cce08ce2d66d
format: 2
