name: auto
_target_: longdoc.auto.method.Auto
time_limit: 10m # wall time for the whole command, such as 90s, 10m or 2h
tier: fine_tuned # the dearest experts that it may use: sparse, frozen or fine_tuned
plan: null # a finished run's folder: take its decisions again, however long they take on this machine
encoders: {en: minilm, other: multilingual_minilm} # by language, unless you choose an encoder
gpu_encoders: {en: bert, ar: arabert, other: FacebookAI/xlm-roberta-base} # fine-tuned in their place on a GPU
