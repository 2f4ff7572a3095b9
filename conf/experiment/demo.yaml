# @package _global_
# What `make demo` runs on the generated corpus: a linear model, an encoder that reads only the start, and auto.
defaults:
  - override /dataset: demo
  - override /scale: small

wandb:
  mode: disabled

variants:
  - method=linear
  - method=truncation train.epochs=2 train.frozen_layers=0.9 # Only the last layer learns, which keeps the demo short.
  - method=auto method.tier=frozen
