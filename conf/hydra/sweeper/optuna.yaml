# Search for the settings with the best validation macro F1. It needs the optuna extra.
_target_: longdoc.sweeps.search.search
n_trials: 20
n_jobs: null # trials drawn and run together; null is as many as this machine's GPUs take, and at least 1
sampler: # any of Optuna's that takes a seed
  _target_: optuna.samplers.TPESampler
  seed: 0
params: null # what to search, such as `train.lr: tag(log, interval(1e-5, 3e-4))`; the command line adds to it
