defaults: [auto, _self_]

name: aubmindlab/bert-base-arabertv02 # This is v02, because v2 needs text that Farasa has segmented.
