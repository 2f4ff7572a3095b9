defaults: [auto, _self_]

name: answerdotai/ModernBERT-base
