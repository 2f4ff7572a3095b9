defaults:
  - _self_
  - dataset: demo
  - method: auto
  - fusion: average
  - encoder: auto
  - scale: full
  - experiment: null

seed: 1 # The seed of training. dataset.split_seed is that of the splits.
output: null # The folder of the run, or with -m of the sweep. null makes a new one under runs/ or multirun/.
normalize_arabic: true # Remove Arabic diacritics and tatweel, in training and in prediction.

train:
  epochs: null # The epochs of each stage of training. null means 3, or up to 10 if that is needed to reach min_updates.
  batch_size: null # The examples in an update. null means 16 (or 64 sentences), or as few as 4 to reach min_updates.
  min_updates: ${scale.min_updates} # A small corpus gets more epochs and smaller batches, to reach this many updates.
  batch_tokens: null # The most tokens in the encoder at once. null means 4096 on a CPU and 16384 on a GPU.
  lr: null # The encoder's peak learning rate. null goes by its width: 1e-4 for MiniLM, and 4e-5 at base size.
  frozen_layers: 0.0 # The share of the encoder's layers, from the bottom, that do not learn. Freezing saves time.
  probe_examples: 512 # Before fine-tuning, the classification layer alone is fitted to this many examples.
  head_lr_factor: 10 # The classification layer's learning rate is this many times the encoder's.
  warmup: 0.1 # The learning rate rises over this share of the updates, and then falls linearly to 0.
  weight_decay: 0.01
  patience: 3 # Stop after this many epochs with no lower validation loss. null never stops early.
  class_weights: none # balanced gives rare classes more weight.
  # How probabilities are calibrated on validation. temperature rescales all scores by one number. auto also adds a bias
  # to each class where that clearly helps. none leaves them as they are.
  calibration: auto
  threshold: null # The probability above which a multi-label model gives a label. null chooses it on validation.

trainer: # You can add other arguments of Lightning's Trainer, such as trainer.max_time.
  accelerator: auto # auto uses a GPU if there is one. The other choices are cpu and gpu.
  devices: 1 # With more than one, the devices train together through DDP.
  precision: auto # auto means bf16 where the hardware supports it, 16 on older GPUs, and otherwise 32.
  gradient_clip_val: 1.0
  enable_progress_bar: true

wandb:
  mode: auto # auto is online if you are logged in, and otherwise offline. The others are online, offline and disabled.
  project: longdoc
  entity: null
  group: null # In a sweep, null means the name of the sweep's folder.
  log_model: false # Upload model/ as an artifact. A model can hold words of its training documents.
