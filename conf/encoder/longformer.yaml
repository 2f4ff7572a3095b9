defaults: [auto, _self_]

name: allenai/longformer-base-4096
