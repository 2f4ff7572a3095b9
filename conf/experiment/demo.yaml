# @package _global_
# What `make demo` runs: the linear floor, truncation and model fusing on the generated corpus.
defaults:
  - override /dataset: demo
  - override /scale: small

train:
  epochs: 2

hydra:
  sweeper:
    params:
      method: linear,truncation,fusion
