dataset:
  name: arabic_news
  _target_: longdoc.data.corpora.arabic_news.load
  language: ar
  multilabel: false
  none_class: false
  split_seed: 0
  validation_share: 0.1
  test_share: 0.1
  url: https://github.com/antcorpus/antcorpus.multisource.data/archive/f117ce4.tar.gz
  min_words: 300
  khaleej: null
  watan: null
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
  name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  label: multilingual_minilm
  pooling: first
  attention_dropout: 0.0
scale:
  name: small
  train: 360
  validation: 90
  test: 300
  max_words: 500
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
  group: arabic_news
  log_model: false
output: multirun/reference/arabic_news/arabic_news-key_sentence-seed1-83253789
published: null
fingerprints:
  train: 5f876e37b9e26319
  validation: 683133e63fa9b5cf
  test: 7ab3244bc5a53675
