# @package _global_
# Every method over three seeds, then a report. Run it with -m.
hydra:
  sweeper:
    params:
      seed: 1,2,3
      method: auto,linear,hybrid,truncation,sentence_aggregation,key_sentence,longformer,robert,tobert,fusion
