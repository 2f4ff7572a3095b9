dataset:
  name: ecthr_articles
  _target_: longdoc.data.corpora.ecthr.articles
  language: en
  multilabel: true
  none_class: true
  split_seed: 0
  validation_share: 0.1
  test_share: 0.2
  url: https://archive.org/download/ECHR-ACL2019/ECHR_Dataset.zip
  keep_paragraph_numbers: false
  top_articles: 10
method:
  name: key_sentence
  _target_: longdoc.methods.key_sentence.KeySentence
  max_tokens: null
  selection: mmr
  similarity: cosine
  mmr_lambda: 0.5
  min_sentence_tokens: 30
  max_sentence_tokens: 150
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
  group: ecthr_articles
  log_model: false
output: multirun/reference/ecthr_articles/ecthr_articles-key_sentence-seed1-29648181
published: null
fingerprints:
  train: 20a0c7a25448ccda
  validation: 61345df00bf16aba
  test: 90a96807c6f92f7f
