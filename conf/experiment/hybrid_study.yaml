# @package _global_
# What each part of hybrid adds, beside truncation with the same linear model. See docs/results.md.
variants:
  - method=hybrid
  - method=hybrid method.name=hybrid_encoder_alone method.linear=false
  - method=hybrid method.name=hybrid_frozen method.fine_tune=false
  - method=hybrid method.name=hybrid_frozen_alone method.fine_tune=false method.linear=false
  - method=linear
  - method=linear method.name=linear_with_opening method.opening_words=50 train.class_weights=balanced
  - method=truncation
  - >-
    method=truncation method.name=truncation_linear method._target_=longdoc.methods.with_linear.TruncationWithLinear
    +method.linear=true +method.opening_words=50
