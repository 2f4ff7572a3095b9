# @package _global_
# The results of Premasiri, Ranasinghe and Mitkov (2023), in that paper's settings. See docs/papers.md.
train:
  epochs: 3
  batch_size: 32
  lr: 4.0e-5
  probe_examples: 0
  head_lr_factor: 1
  warmup: 0.06
  weight_decay: 0.0
  patience: null
  calibration: temperature

encoder:
  attention_dropout: 0.1

hydra:
  sweeper:
    params:
      dataset: ecthr,ecthr_anon,newsgroups,case2022
      dataset.keep_paragraph_numbers: true

variants:
  - method=fusion method.rounds=1 method.pooling=mean method.held_out=0.2 method.merged_layers=hidden method.fine_tune_epochs=null
  - method=truncation
  - method=longformer scale.encoders.en=${scale.encoders.long}

published:
  source: Premasiri et al. (2023)
  remark: The paper's code cuts text into characters for fusion, and reads 128 tokens of every input. longdoc does neither.
  metrics: [weighted_precision, weighted_recall, macro_f1]
  scores:
    ecthr: {fusion: [61.27, 64.51, 54.86], truncation: [84.93, 84.86, 82.12], longformer: [85.04, 85.16, 82.78]}
    ecthr_anon: {fusion: [62.32, 66.21, 46.73], truncation: [82.09, 82.35, 79.50], longformer: [83.95, 83.69, 80.41]}
    newsgroups: {fusion: [53.61, 54.09, 49.84], truncation: [89.52, 89.41, 89.10], longformer: [89.81, 89.80, 89.51]}
    case2022: {fusion: [62.72, 79.20, 44.20], truncation: [88.37, 88.58, 82.31], longformer: [89.56, 89.81, 84.05]}
