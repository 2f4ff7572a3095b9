defaults:
  - _self_
  - dataset: demo
  - method: auto
  - fusion: average
  - encoder: auto
  - scale: full
  - experiment: null

seed: 1 # of training; dataset.split_seed sets the splits
output: null # the run folder, or under -m the sweep folder; null makes a new one under runs/ or multirun/
normalize_arabic: true # drop Arabic diacritics and tatweel, in training and in prediction

train:
  epochs: null # of each stage; null is 3, or up to 10 where 3 would not reach min_updates
  batch_size: null # examples in an update; null is 16 (64 sentences), or down to 4 to reach min_updates
  min_updates: ${scale.min_updates}
  batch_tokens: null # tokens in memory at once; null is 4096 on a CPU and 16384 on a GPU
  lr: null # the encoder's peak rate; null follows its width: 1e-4 for MiniLM, 4e-5 at base size
  probe_examples: 512 # the classification layer is first fitted to this many, with the encoder frozen
  head_lr_factor: 10 # it then learns this many times faster
  warmup: 0.1 # share of the updates; the rate then falls linearly to 0
  weight_decay: 0.01
  patience: 3 # stop after this many epochs with no lower validation loss; null never stops early
  class_weights: none # or balanced
  calibration: auto # a temperature, and class biases where validation shows a need; or temperature; or none
  threshold: null # of every label of a multi-label model; null tunes them on validation

trainer: # other arguments of Lightning's Trainer may be added, such as trainer.max_time
  accelerator: auto # or cpu, gpu
  devices: 1 # more train together with DDP
  precision: auto # bf16 where it is native, 16 on older GPUs, else 32
  gradient_clip_val: 1.0
  enable_progress_bar: true

wandb:
  mode: auto # online when logged in, else offline; or online, offline, disabled
  project: longdoc
  entity: null
  group: null # in a sweep, null is the sweep folder's name
  log_model: false # upload model/ as an artifact; a linear or hybrid model holds the words of the training documents
