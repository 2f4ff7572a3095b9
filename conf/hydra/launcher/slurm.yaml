# Submit each job of a sweep to Slurm. Add your cluster's own settings, such as hydra.launcher.partition=gpu.
defaults: [submitit_slurm, _self_]

timeout_min: 1440 # submitit's default of an hour is too short for most jobs.
gpus_per_node: null # null asks for trainer.devices GPUs, or for none if the job runs on the CPU.
tasks_per_node: 1 # longdoc starts a job's DDP processes itself.
cpus_per_task: 8
mem_gb: 32
max_num_timeout: 3 # A job that runs out of time is queued again up to this many times, and resumes.
