# @package _global_
variants:
  - method=hf_trainer train.lr=null,3e-4 # the table takes the one that is better on validation
  - method=truncation
  - method=truncation method.name=half_frozen train.frozen_layers=0.5
  - method=truncation method.name=two_thirds_frozen train.frozen_layers=0.67
