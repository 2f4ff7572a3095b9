# @package _global_
# Model fusing as its paper has it, with every merge rule and the controls that the paper lacks. See docs/results.md.
# With one round, the rules share their sub-models.
defaults:
  - override /dataset: newsgroups

train:
  epochs: 3 # left to itself, a small sub-model would take more than the one model

hydra:
  sweeper:
    params: # the paper's choices
      method.rounds: 1
      method.pooling: mean
      method.held_out: 0.2

variants:
  - method=truncation
  - method=fusion fusion=glob(*)
  - method=fusion method.name=merged_only method.fine_tune_epochs=0
  - method=fusion method.name=fully_fine_tuned method.fine_tune_epochs=null
  - method=fusion method.name=part1_alone method._target_=longdoc.methods.fusion_controls.OnePart +method.part=1
  - method=fusion method.name=part2_alone method._target_=longdoc.methods.fusion_controls.OnePart +method.part=2
  - method=fusion method.name=part3_alone method._target_=longdoc.methods.fusion_controls.OnePart +method.part=3
  - method=fusion method.name=ensemble method._target_=longdoc.methods.fusion_controls.Ensemble
  - method=fusion method.name=one_model method._target_=longdoc.methods.fusion_controls.OneModel
  - method=fusion method.name=two_parts method.parts=2
  - method=fusion method.name=five_parts method.parts=5
