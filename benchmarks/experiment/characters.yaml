# @package _global_
variants:
  - method=truncation
  - method=fusion
  - method=fusion method.name=fusion_of_characters method._target_=characters.FusionOfCharacters method.max_tokens=128
