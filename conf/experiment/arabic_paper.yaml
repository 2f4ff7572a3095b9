# @package _global_
# The results of Al-Qurishi and Souissi (2022), in that paper's settings. See docs/papers.md.
train:
  epochs: 5
  batch_size: 64
  lr: 5.0e-5
  probe_examples: 0
  head_lr_factor: 1
  warmup: 0.1
  weight_decay: 0.0
  patience: null
  calibration: temperature

encoder:
  attention_dropout: 0.1

hydra:
  sweeper:
    params:
      dataset: mawdoo3,arabic_news

variants:
  - method=sentence_aggregation method.max_tokens=128 method.pooling=mean
  - method=key_sentence method.max_tokens=128 method.similarity=angular method.opening=0
  - method=longformer method.max_tokens=1024
  - >-
    method=robert method.document_tokens=1024 method.joint=true method.residual=false method.pooling=mean
    method.document_lr=${train.lr}
  - method=truncation method.max_tokens=512

published:
  source: Al-Qurishi and Souissi (2022)
  remark: The paper used AraBERT v2, and its own copies and splits of the corpora. Its news also held Khaleej and Watan.
  metrics: [macro_f1, macro_precision, macro_recall, accuracy]
  scores:
    mawdoo3:
      sentence_aggregation: [82.19, 82.34, 83.05, 83.08]
      key_sentence: [82.73, 83.16, 83.56, 83.52]
      longformer: [82.35, 82.50, 83.26, 83.29]
      robert: [21.16, 19.31, 29.51, 36.46]
    arabic_news:
      sentence_aggregation: [98.41, 98.59, 98.26, 98.43]
      key_sentence: [96.22, 96.24, 96.21, 96.26]
      longformer: [95.91, 95.96, 95.88, 95.96]
      robert: [73.06, 75.38, 75.12, 75.14]
