"""Run a sweep's jobs as Slurm arrays through submitit, with the settings of Hydra's launcher for it."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longdoc.config.settings import Job
from longdoc.errors import LongdocError
from longdoc.progress import show_notices
from longdoc.sweeps.launcher import announce_result, run_jobs, takes_gpus
from longdoc.sweeps.run_folder import RunFolder, identity
from longdoc.training.placement import is_cpu_build
from longdoc.training.trainer_settings import TrainerSettings

logger = logging.getLogger(__name__)

# submitit wants the name of the cluster before every other setting.
_COMMON = {"timeout_min", "cpus_per_task", "gpus_per_node", "tasks_per_node", "mem_gb", "nodes", "name"}
_COMMON |= {"stderr_to_stdout"}


@dataclass(frozen=True)
class _Task:
    """What a node runs."""

    sweep: Path
    import_path: list[str]

    def __call__(self, run: RunFolder) -> None:
        sys.path += self.import_path
        show_notices()
        for reason in run_jobs([run], self.sweep).values():
            raise LongdocError(f"The job {reason}.")  # so that Slurm records a failure

    def checkpoint(self, run: RunFolder) -> Any:
        """submitit queues this when the job's time runs out. The job resumes from its folder."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, run)


def submit(runs: Sequence[RunFolder], sweep: Path, launcher: dict[str, Any]) -> dict[Path, str]:
    """Wait for the jobs, and return why each failed one failed. Those still queued or running end with this command."""
    arrays: dict[int | None, list[RunFolder]] = defaultdict(list)
    for run in runs:
        arrays[_gpus(run.job, launcher)].append(run)
    if any(arrays) and is_cpu_build():
        logger.warning("Notice: this PyTorch is built for CPUs alone, and a job that is given a GPU will refuse it.")
    _fetch_weights(runs)

    logs, task = sweep.resolve() / "logs", _Task(sweep, list(sys.path))
    pending: dict[Any, RunFolder] = {}
    failures: dict[Path, str] = {}
    try:
        for gpus, array in arrays.items():
            try:
                submitted = _executor(logs, launcher | {"gpus_per_node": gpus}).map_array(task, array)
            except (RuntimeError, ValueError, NameError) as error:  # NameError is submitit's for a bad setting
                failures |= {run.job.output: f"not submitted: {error!s:.300}" for run in array}
            else:
                pending |= zip(submitted, array, strict=True)
                logger.info("Submitted %d jobs, from %s. Their logs are in %s.", len(array), submitted[0].job_id, logs)
        while pending:
            time.sleep(1)
            for job in [job for job in pending if job.done()]:
                if reason := _failure(job, run := pending.pop(job)):
                    failures[run.job.output] = reason
    finally:
        for job in pending:
            job.cancel(check=False)
    return failures


def _failure(job: Any, run: RunFolder) -> str | None:
    if not run.result():
        job.exception()  # waits for a shared file system to show what the node wrote
    if result := run.result():
        announce_result(run, result)
        return None
    return f"job {job.job_id} ended with no result; see {job.paths.stderr}"


def _cluster(launcher: dict[str, Any]) -> str:
    return "slurm" if launcher["_target_"].endswith("SlurmLauncher") else "local"


def _gpus(job: Job, launcher: dict[str, Any]) -> int | None:
    """For `gpus_per_node`. A user's own request for GPUs, in any of Slurm's forms, is left as it is."""
    if launcher["gpus_per_node"] is not None:
        return launcher["gpus_per_node"] or None
    asked_otherwise = launcher.get("gpus_per_task") or "gpu" in (launcher.get("gres") or "")
    if asked_otherwise or _cluster(launcher) == "local" or not takes_gpus(job):
        return None
    return TrainerSettings.of(job).processes(gpus=1)


def _executor(logs: Path, launcher: dict[str, Any]) -> Any:
    import submitit

    cluster = _cluster(launcher)
    settings = {
        key if key in _COMMON else f"{cluster}_{key}": value
        for key, value in launcher.items()
        if value is not None and key not in ("_target_", "submitit_folder")
    }
    retries = {key: settings.pop(key) for key in ["slurm_max_num_timeout"] if key in settings}
    executor = submitit.AutoExecutor(logs, cluster=cluster, **retries)
    executor.update_parameters(**settings)
    return executor


def _fetch_weights(runs: Sequence[RunFolder]) -> None:
    """Into the shared cache, since a cluster's nodes often have no network."""
    for name in {run.job.encoder.name for run in runs if "encoder" in identity(run.job)}:
        from longdoc.encoder.loading import pretrained_model

        pretrained_model(name)
