defaults: [auto, _self_]

name: aubmindlab/bert-base-arabertv02 # v2 needs text segmented by Farasa
