# @package _global_
variants:
  - method=hf_trainer
  - method=truncation
  - method=truncation method.name=half_frozen train.frozen_layers=0.5
  - method=truncation method.name=two_thirds_frozen train.frozen_layers=0.67
