dataset:
  name: ecthr
  _target_: longdoc.data.corpora.ecthr.violations
  language: en
  multilabel: false
  none_class: false
  split_seed: 0
  validation_share: 0.1
  test_share: 0.2
  url: https://archive.org/download/ECHR-ACL2019/ECHR_Dataset.zip
  keep_paragraph_numbers: false
method:
  name: hybrid_frozen
  _target_: longdoc.methods.hybrid.Hybrid
  max_tokens: 128
  sampled_chunks: 4
  fine_tune: false
  linear: true
  opening_words: 50
fusion:
  name: average
encoder:
  name: sentence-transformers/all-MiniLM-L6-v2
  label: minilm
  pooling: first
  attention_dropout: 0.0
scale:
  name: small
  train: 400
  validation: 100
  test: 300
  max_words: 1000
  encoders:
    en: minilm
    ar: multilingual_minilm
    other: multilingual_minilm
    long: minilm
train:
  epochs: 3
  batch_size: null
  min_updates: 150
  batch_tokens: null
  lr: null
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
wandb:
  mode: disabled
  project: longdoc
  entity: null
  group: ecthr
  log_model: false
output: multirun/reference/ecthr/ecthr-hybrid_frozen-seed1-47420208
published: null
fingerprints:
  train: 849c4a253f19aa62
  validation: cbbe8fdfd6b3c80b
  test: e9f10073bde08c30
