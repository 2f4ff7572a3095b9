name: hf_trainer
_target_: trainer_method.TunedTrainer
