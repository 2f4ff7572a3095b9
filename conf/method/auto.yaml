name: auto
_target_: longdoc.auto.method.Auto
time_limit: 10m # The wall time for the whole command, such as 90s, 10m or 2h.
tier: fine_tuned # The most expensive experts that it may use: sparse, frozen or fine_tuned.
plan: null # A finished run's folder. Its decisions are taken again, however long they take on this machine.
encoders: {en: minilm, other: multilingual_minilm} # The encoder for each language, unless you choose one.
gpu_encoders: {en: bert, ar: arabert, other: FacebookAI/xlm-roberta-base} # On a GPU, these are fine-tuned instead.
