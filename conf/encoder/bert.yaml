defaults: [auto, _self_]

name: google-bert/bert-base-cased
