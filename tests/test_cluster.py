"""Slurm, through submitit's local mode and through stand-ins for Slurm's commands."""

import os
import shutil
import signal
from unittest.mock import Mock

import pytest
import submitit

from longdoc import LongdocError, run
from longdoc.sweeps import cluster

# sbatch keeps each script, and numbers its arrays from 101. sacct reports the states that a test has written.
COMMANDS = {
    "sbatch": 'n=$(( $(ls script-* 2>/dev/null | wc -l) + 101 )); cp "$1" script-$n; echo "Submitted batch job $n"',
    "sacct": 'echo "JobID|State|NodeList"; cat states',
    "scancel": 'echo "$1" >> cancelled',
    "srun": "",
}
TASKS = ("", "_0", "_1")


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    folder = tmp_path / "slurm"
    folder.mkdir()
    for name, body in COMMANDS.items():
        (folder / name).write_text(f"#!/bin/sh\ncd '{folder}'\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "states").write_text("".join(f"{array}{task}|FAILED|node\n" for array in (101, 102) for task in TASKS))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)
    submitit.SlurmJob.watcher.clear()
    return folder


@pytest.fixture
def sweep(arguments, tmp_path):
    def words(*overrides):
        return ["-m", *arguments("hydra/launcher=slurm", "seed=1,2", *overrides, f"output={tmp_path / 'sweep'}")]

    return words


def test_submitit_runs_a_sweep_in_its_local_mode(arguments, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_SERVICE", "a socket of the login node")
    local = "hydra/launcher=submitit_local", "hydra.launcher.timeout_min=9"
    run.main(["-m", *arguments("method=linear", "wandb.mode=offline", *local), f"output={tmp_path / 'a (1)'}"])
    assert len(list(tmp_path.glob("a (1)/*/result.json"))) == len(list(tmp_path.rglob("run-*.wandb"))) == 1
    assert list((tmp_path / "a (1)" / "logs").rglob("*_log.err"))


def test_only_jobs_that_use_gpus_ask_for_them(slurm, sweep, refusal):
    words = "method=truncation,linear", "trainer.accelerator=auto", "trainer.devices=4", "hydra.launcher.partition=p"
    assert "4 of 4 jobs failed" in refusal("run", *sweep(*words))
    neural, linear = ((slurm / f"script-{array}").read_text() for array in (101, 102))
    assert "--gpus-per-node=4" in neural and "--gpus" not in linear
    assert all(
        line in script for line in ("--partition=p", "--time=1440", "--array=0-1") for script in (neural, linear)
    )


@pytest.mark.parametrize("override", ["trainer.accelerator=cpu", "hydra.launcher.gres=gpu:v100:1"])
def test_no_gpu_is_added_to_what_the_user_asks_for(slurm, sweep, refusal, override):
    refusal("run", *sweep("trainer.accelerator=auto", override))
    assert "--gpus" not in (slurm / "script-101").read_text()


@pytest.mark.slow
def test_a_lost_task_fails_alone_while_the_others_are_waited_for(slurm, sweep, refusal, monkeypatch):
    (slurm / "states").write_text("101_0|NODE_FAIL|node\n101_1|RUNNING|node\n")
    failure = cluster._failure

    def then_the_other_runs(job, folder):
        if job.job_id == "101_0":
            other = submitit.SlurmJob(job.paths.folder, "101_1")
            other.submission().result()
            other.paths.result_pickle.touch()
        return failure(job, folder)

    monkeypatch.setattr(cluster, "_failure", then_the_other_runs)
    message = refusal("run", *sweep("method=linear"))
    assert "1 of 2 jobs failed" in message and "seed1" in message and "101_0" in message
    assert not (slurm / "cancelled").exists()


def test_a_failed_job_fails_its_slurm_task(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "run_jobs", lambda *_: {tmp_path: "ended with status 1 and no result"})
    with pytest.raises(LongdocError, match="status 1"):
        cluster._Task(tmp_path, [])(None)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_the_command_cancels_the_array(slurm, sweep, monkeypatch, number):
    (slurm / "states").write_text("101_0|RUNNING|node\n101_1|PENDING|node\n")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(cluster, "time", Mock(sleep=lambda _: signal.raise_signal(number)))
    with pytest.raises(SystemExit) as stop:
        run.main(sweep("method=linear"))
    assert stop.value.code == 128 + number
    assert (slurm / "cancelled").read_text().split() == ["101_0", "101_1"]


def test_weights_are_fetched_before_anything_is_submitted(slurm, sweep, refusal, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder", ignore=shutil.ignore_patterns("*.safetensors"))
    assert "Cannot load the encoder" in refusal("run", *sweep(f"encoder.name={encoder}"))
    assert not list(slurm.glob("script-*"))


def test_a_refusal_by_sbatch_is_passed_on(slurm, sweep, refusal):
    (slurm / "sbatch").write_text("#!/bin/sh\necho 'invalid partition' >&2; exit 1\n")
    assert "invalid partition" in refusal("run", *sweep("method=linear"))
