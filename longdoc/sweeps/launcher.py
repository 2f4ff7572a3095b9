"""Runs jobs as fresh processes, each on the next free GPUs, or in turn where there are none."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from longdoc.config.settings import Job
from longdoc.errors import LongdocError
from longdoc.sweeps.run_folder import RunFolder, identity
from longdoc.training.placement import GPU_VARIABLES, visible_gpus
from longdoc.training.trainer_settings import TrainerSettings

logger = logging.getLogger(__name__)

WORKER = [sys.executable, "-P", "-m", "longdoc.sweeps.worker"]


def uses_trainer(job: Job) -> bool:
    """One that does not is one process on the CPU, and needs no torch."""
    return "trainer" in identity(job)


def takes_gpus(job: Job) -> bool:
    return uses_trainer(job) and TrainerSettings.of(job).accelerator != "cpu"


def devices_of(job: Job) -> tuple[int, list[str]]:
    """How many processes a job has, and the GPUs that it may take: none for a job on the CPU."""
    if not uses_trainer(job):
        return 1, []
    settings = TrainerSettings.of(job)
    usable = gpus = visible_gpus() if takes_gpus(job) else []
    processes = settings.processes(len(usable))
    if isinstance(settings.devices, list):
        usable = [gpu for index, gpu in enumerate(usable) if index in settings.devices]
    if len(usable) < processes and (usable or isinstance(settings.devices, list)):
        raise LongdocError(f"trainer.devices={settings.devices} cannot work: there are {len(gpus)} GPUs.")
    return processes, usable


def validation_score(result: dict[str, Any]) -> float:
    """The macro F1 to choose by. Every run holds some documents out, even one with no test split."""
    return result["validation"]["macro_f1"]


def announce_result(run: RunFolder, result: dict[str, Any]) -> None:
    logger.info("%s: validation macro F1 %.1f", run.job.output.name, 100 * validation_score(result))


def _share_of_threads(processes: int) -> dict[str, str]:
    if processes == 1:
        return {}
    import torch

    return {"OMP_NUM_THREADS": str(max(torch.get_num_threads() // processes, 1))}


class _Started:
    """The processes of one job."""

    def __init__(self, run: RunFolder, processes: int, gpus: list[str]) -> None:
        self.run, self.count, self.gpus = run, processes, gpus
        self.processes: list[subprocess.Popen] = []
        self.resources = ExitStack()

    def start(self, at_once: int, log: Path | None) -> None:
        meeting_point = None
        if self.count > 1:
            meeting_point = Path(self.resources.enter_context(tempfile.TemporaryDirectory()), "ranks").as_uri()
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
        output = self.resources.enter_context(log.open("a")) if log else None
        order = {
            "job": self.run.job.model_dump(mode="json"),
            "fingerprints": self.run.fingerprints,
            "shared_stages": self.run.shared_stages and str(self.run.shared_stages),
            "meeting_point": meeting_point,
            "import_path": sys.path,
        }
        gpus = dict.fromkeys(GPU_VARIABLES, ",".join(self.gpus))
        common = _share_of_threads(at_once * self.count) | os.environ | gpus
        common.pop("WANDB_SERVICE", None)  # another process's socket, perhaps on another machine
        for rank in range(self.count):
            environment = common | {"LOCAL_RANK": str(rank), "WORLD_SIZE": str(self.count)}
            process = subprocess.Popen(
                WORKER, bufsize=0, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment
            )
            self.processes.append(process)
            assert process.stdin
            self.resources.enter_context(process.stdin).write(json.dumps(order).encode() + b"\n")

    def status(self) -> int | None:
        """None while it runs. One process that fails ends the job."""
        statuses = [process.poll() for process in self.processes]
        return next((status for status in statuses if status), None if None in statuses else 0)

    def stop(self) -> None:
        self.resources.close()  # a worker ends when its pipe closes
        for process in self.processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
            process.kill()
            process.wait()


def run_jobs(runs: Sequence[RunFolder], sweep: Path | None = None) -> dict[Path, str]:
    """Returns why each failed job failed. Jobs that run side by side write to logs in the sweep folder."""
    waiting = [(run, *devices_of(run.job)) for run in runs]
    lanes = max((len(usable) // processes for _, processes, usable in waiting), default=0)
    if not all(usable for *_, usable in waiting):
        lanes += 1  # jobs on the CPU run in turn, beside those on GPUs
    at_once = min(lanes, len(runs))
    running: list[_Started] = []
    failures = {}

    def log_of(run: RunFolder) -> Path | None:
        return sweep / "logs" / f"{run.job.output.name}.log" if sweep and at_once > 1 else None

    try:
        while waiting or running:
            for entry in list(waiting):
                run, processes, usable = entry
                free = [gpu for gpu in usable if not any(gpu in job.gpus for job in running)]
                if len(free) < processes if usable else any(not job.gpus for job in running):
                    continue
                waiting.remove(entry)
                running.append(_Started(run, processes, free[:processes]))
                if sweep:
                    where = f" on GPU {','.join(free[:processes])}" if usable else ""
                    logger.info("\n[%d/%d] %s%s", len(runs) - len(waiting), len(runs), run.job.output.name, where)
                running[-1].start(at_once, log_of(run))
            time.sleep(0.05)
            for job in [job for job in running if job.status() is not None]:
                status = job.status()
                job.stop()
                running.remove(job)
                if result := job.run.result():  # the result decides, not the exit status
                    if sweep:
                        announce_result(job.run, result)
                else:
                    log = log_of(job.run)
                    failures[job.run.job.output] = _ending(status or 0) + (f"; see {log}" if log else "")
    finally:
        for job in running:
            job.resources.close()
        for job in running:
            job.stop()
    return failures


def _ending(status: int) -> str:
    return f"killed by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status} and no result"
