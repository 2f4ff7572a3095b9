# One Slurm job for each job of a sweep. Add hydra.launcher.partition=... and the like for your cluster.
defaults: [submitit_slurm, _self_]

timeout_min: 1440 # submitit's own hour is too short for most jobs
gpus_per_node: null # null is trainer.devices, and none for a job on the CPU
tasks_per_node: 1 # longdoc starts a job's DDP processes itself
cpus_per_task: 8
mem_gb: 32
max_num_timeout: 3 # a job that runs out of time is queued again, and resumes
