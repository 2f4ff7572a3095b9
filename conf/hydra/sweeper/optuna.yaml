# Search for the settings with the best validation macro F1. It needs the optuna extra.
_target_: longdoc.sweeps.search.search
n_trials: 20
n_jobs: null # The trials that run at the same time. null means as many as this machine's GPUs can take, or 1.
sampler: # This can be any of Optuna's samplers that takes a seed.
  _target_: optuna.samplers.TPESampler
  seed: 0
params: null # What to search, such as `train.lr: tag(log, interval(1e-5, 3e-4))`. The command line adds to it.
