import csv
import os
import random
import signal
import subprocess
import sys
import time
from itertools import combinations

import numpy as np
import psutil
import pytest
import tiny

from longdoc import Classifier, run
from longdoc.config.composer import Composer
from longdoc.methods.merge_rules import RULES
from longdoc.sweeps import launcher
from longdoc.training import placement

COMMAND = [sys.executable, "-m", "longdoc.run"]
# Stands in for a job: it notes its GPUs and its time, and crashes if its seed is 2.
STAND_IN = """
import json, os, sys, time
job = json.loads(sys.stdin.readline())["job"]
start = time.time()
time.sleep(1)
with open(sys.argv[1], "a") as log:
    print(json.dumps([job["output"], os.environ["CUDA_VISIBLE_DEVICES"].split(","), start, time.time()]), file=log)
os._exit(9 if job["seed"] == 2 else 0)
"""


@pytest.fixture
def made_up_gpus(monkeypatch):
    """The command believes in the GPUs that the environment names."""
    monkeypatch.setattr(placement, "check_gpu", lambda _: None)


@pytest.fixture
def stand_in(made_up_gpus, monkeypatch, tmp_path):
    monkeypatch.setattr(launcher, "WORKER", [sys.executable, "-c", STAND_IN, str(tmp_path / "log")])
    return lambda: {name: rest for name, *rest in tiny.read_rows(tmp_path / "log")}


def runs_in(sweep):
    return sorted(path.parent for path in sweep.glob("*/result.json"))


@pytest.mark.parametrize(("gpus", "devices", "most_at_once"), [("4,7,GPU-a", 1, 3), ("0,1,2,3,4", 2, 2), ("", 1, 1)])
def test_each_job_takes_the_next_free_gpus(
    arguments, refusal, stand_in, tmp_path, monkeypatch, gpus, devices, most_at_once
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    words = arguments("trainer.accelerator=auto", f"trainer.devices={devices}", f"output={tmp_path / 'sweep'}")
    message = refusal("run", "-m", *words, "seed=1,2,3,4")
    jobs = list(stand_in().values())
    assert len(jobs) == 4 and "status 9" in message
    assert max(sum(start <= moment < end for _, start, end in jobs) for _, moment, _ in jobs) == most_at_once
    for (ids, start, end), (other_ids, other_start, other_end) in combinations(jobs, 2):
        assert len(ids) == devices and set(ids) <= set(gpus.split(","))
        assert end <= other_start or other_end <= start or not set(ids) & set(other_ids)


def test_a_crash_frees_its_gpu(arguments, refusal, stand_in, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    refusal("run", "-m", *arguments("trainer.accelerator=auto", "seed=2,3", f"output={tmp_path / 'sweep'}"))
    assert [ids for ids, *_ in stand_in().values()] == [["5"], ["5"]]


def test_a_job_on_the_cpu_takes_no_gpu(arguments, refusal, stand_in, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    grid = "method=linear,truncation", "trainer.accelerator=auto", f"output={tmp_path / 'sweep'}"
    refusal("run", "-m", *arguments(*grid))
    given = {name.rpartition("/")[2].split("-")[1]: ids for name, (ids, *_) in stand_in().items()}
    assert given == {"linear": [""], "truncation": ["5"]}


def test_identical_jobs_run_once(arguments, refusal, stand_in, tmp_path):
    grid = "method=truncation,fusion", "fusion=average,ties", "fusion.keep=0.3", "method.parts=2"
    refusal("run", "-m", *arguments(*grid, f"output={tmp_path / 'sweep'}"))
    names = [name.rpartition("/")[2].rpartition("-seed")[0] for name in stand_in()]
    assert names == ["files-truncation", "files-fusion-average", "files-fusion-ties"]


def test_the_whole_grid_is_checked_first(arguments, refusal, stand_in, tmp_path):
    words = arguments("method.max_tokens=64,9999", f"output={tmp_path / 'sweep'}")
    assert "9999 cannot work" in refusal("run", "-m", *words)
    assert not list(tmp_path.iterdir())


def test_compare_holds_every_method_and_yields_to_the_command_line():
    def grid(*overrides):
        points = Composer().grid(["experiment=compare", *overrides], sweeping=True)
        return {(point.settings["method"]["name"], point.settings["seed"]) for point in points}

    assert grid() == {(method, seed) for method in ("auto", *tiny.METHODS) for seed in (1, 2, 3)}
    assert grid("seed=range(7,9)", "method=glob(*bert)") == {(m, s) for m in ("robert", "tobert") for s in (7, 8)}


def test_a_sweep_survives_a_failure_and_a_restart_runs_only_that(arguments, refusal, tmp_path, monkeypatch, capsys):
    (tmp_path / "fragile.py").write_text(
        "import os\nfrom longdoc.methods.linear import Linear\n"
        "class Fragile(Linear):\n"
        "    @classmethod\n"
        "    def learn_from(cls, settings, training):\n"
        "        assert training.settings.seed != 1 or 'MENDED' in os.environ\n"
        "        return super().learn_from(settings, training)\n"
    )
    monkeypatch.chdir(tmp_path)
    words = ["-m", *arguments("method=linear", "method._target_=fragile.Fragile", "seed=1,2", "output=sweep")]
    message = refusal("run", *words)
    assert "1 of 2 jobs failed" in message and "linear-seed1" in message
    (survivor,) = runs_in(tmp_path / "sweep")
    written = (survivor / "result.json").stat().st_mtime_ns

    monkeypatch.setenv("MENDED", "1")
    run.main(words)
    assert "2 jobs, of which 1 have finished" in capsys.readouterr().err
    assert len(runs_in(tmp_path / "sweep")) == 2 and (survivor / "result.json").stat().st_mtime_ns == written
    assert (tmp_path / "sweep" / "report.html").exists()


@pytest.mark.slow
def test_merge_rules_that_run_together_share_their_sub_models(arguments, made_up_gpus, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "8,9")  # the jobs overlap, on the CPU
    monkeypatch.setattr(launcher, "WORKER", ["env", "CUDA_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=", *launcher.WORKER])
    overrides = "method=fusion", "method.rounds=1", "trainer.accelerator=auto"
    run.main(["-m", *arguments(*overrides, "fusion=average,dare", f"output={tmp_path}")])
    logs = "".join(path.read_text() for path in (tmp_path / "logs").iterdir())
    assert logs.count(": already trained") == 3
    first, second = (tiny.result_of(folder) for folder in runs_in(tmp_path))
    assert first["stages"]["part2"] == second["stages"]["part2"]
    for result in (first, second):
        assert result["cost"]["train_seconds"] >= sum(stage["seconds"] for stage in result["stages"].values())
    assert not (tmp_path / ".stages").exists()


@pytest.mark.parametrize(
    "overrides",
    [
        "method=fusion",
        *(pytest.param(f"method={name}", marks=pytest.mark.slow) for name in tiny.METHODS if name != "fusion"),
        pytest.param(
            "method=robert method.joint=true train.batch_tokens=40 method.max_tokens=32", marks=pytest.mark.slow
        ),
        pytest.param("method=key_sentence method.max_tokens=40 train.batch_size=1", marks=pytest.mark.slow),
        pytest.param("method=hybrid method.max_tokens=10 method.linear=false", marks=pytest.mark.slow),
        pytest.param("method=fusion fusion=weighted", marks=pytest.mark.slow),
    ],
)
def test_two_processes_train_as_one_and_score_each_document_once(train, tmp_path, overrides):
    table = [row | {"split": "test" if number < 11 else "train"} for number, row in enumerate(tiny.rows(count=52))]
    encoder = tiny.save_tiny_encoder(tmp_path / "encoder", hidden_dropout_prob=0.0)
    words = *overrides.split(), f"encoder.name={encoder}", "train.epochs=2", "train.calibration=none"
    folder = train(*words, "trainer.devices=2", rows=table)
    rows = tiny.read_rows(folder / "predictions.jsonl")
    assert [row["id"] for row in rows] == [row["id"] for row in table[:11]]
    assert tiny.result_of(folder)["hardware"]["devices"] == (1 if overrides == "method=linear" else 2)
    again = Classifier.load(folder, device="cpu").predict([row["text"] for row in table[:11]])
    np.testing.assert_allclose(tiny.probabilities(rows), tiny.probabilities(again), atol=1e-5)
    if "tobert" not in overrides:  # its own dropout differs between processes
        alone = tiny.read_rows(train(*words, rows=table) / "predictions.jsonl")
        np.testing.assert_allclose(tiny.probabilities(rows), tiny.probabilities(alone), atol=5e-3)


@pytest.mark.slow
def test_two_processes_with_lanes_of_their_own_train_as_one(train, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    encoder = tiny.save_tiny_encoder(tmp_path / "encoder", hidden_dropout_prob=0.0)
    words = f"encoder.name={encoder}", "method.max_tokens=40", "train.epochs=2", "train.batch_size=8"
    two, one = (train(*words, "train.calibration=none", f"trainer.devices={n}") / "predictions.jsonl" for n in (2, 1))
    np.testing.assert_allclose(*(tiny.probabilities(tiny.read_rows(path)) for path in (two, one)), atol=5e-3)


@pytest.mark.slow
def test_two_methods_over_three_seeds_are_six_wandb_runs(arguments, tmp_path):
    words = arguments("method=linear,truncation", "seed=1,2,3", "wandb.mode=offline", "train.epochs=1")
    run.main(["-m", *words, f"output={tmp_path}"])
    assert len({path.name for path in tmp_path.glob("*/wandb/offline-run-*/*.wandb")}) == 6
    table = csv.DictReader((tmp_path / "report.csv").read_text("utf-8-sig").splitlines())
    assert {row["method"]: row["runs"] for row in table} == {"linear": "3", "truncation": "3"}


@pytest.mark.slow
def test_every_merge_rule_runs_in_one_sweep(arguments, tmp_path):
    run.main(["-m", *arguments("method=fusion", "fusion=glob(*)", f"output={tmp_path}")])
    assert {tiny.result_of(folder)["fusion"] for folder in runs_in(tmp_path)} == set(RULES)


def outputs(sweep):
    return {folder.name: (folder / "predictions.jsonl").read_bytes() for folder in runs_in(sweep)}


def files_in(sweep):
    return {(folder, name) for folder, _, names in os.walk(sweep) for name in names}


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
def test_kills_at_random_moments_lose_nothing(arguments, tmp_path, devices):
    grid = "method=fusion,robert,hybrid", "train.epochs=12", "train.patience=null", f"trainer.devices={devices}"
    words = [*COMMAND, "-m", *arguments(*grid, "wandb.mode=offline")]
    subprocess.run([*words, f"output={tmp_path / 'whole'}"], check=True)
    rng, sweep, finished = random.Random(devices), tmp_path / "broken", {}
    for _ in range(20 if devices == 1 else 4):
        before = files_in(sweep)
        process = subprocess.Popen([*words, f"output={sweep}"])
        while (
            process.poll() is None and files_in(sweep) == before
        ):  # most of a start is imports, where nothing can break
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 4))
        if process.poll() is None:
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            number = rng.choice([signal.SIGKILL, signal.SIGTERM])
            for victim in rng.choice([family[:1], family]):
                if victim.is_running():
                    victim.send_signal(number)
            process.wait(timeout=60)
            _, left = psutil.wait_procs(family[1:], timeout=30)
            assert not [one for one in left if one.status() != psutil.STATUS_ZOMBIE]
        assert outputs(sweep).items() >= finished.items()
        finished = outputs(sweep)
        if len(finished) == 3:
            assert finished == outputs(tmp_path / "whole")
            sweep, finished = sweep.with_name(f"{sweep.name}+"), {}
    subprocess.run([*words, f"output={sweep}"], check=True)
    assert outputs(sweep) == outputs(tmp_path / "whole")


@pytest.mark.slow
def test_a_full_disk_stops_a_run_cleanly_and_it_resumes(arguments, train, tmp_path):
    def mount(options):
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path], capture_output=True)

    if mount("size=4k").returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        words, failures = [*COMMAND, *arguments("method=fusion", f"output={tmp_path / 'run'}")], 0
        for kilobytes in (4, 200, 700, 1000, 1100, 1200, 9000):
            mount(f"remount,size={kilobytes}k").check_returncode()
            done = subprocess.run(words, capture_output=True, text=True)
            assert (tmp_path / "run" / "result.json").exists() == (done.returncode == 0)
            assert "Traceback" not in done.stderr and (done.returncode == 0 or "No space left" in done.stderr)
            failures += done.returncode != 0
        assert failures >= 3
        whole = train("method=fusion")
        assert (tmp_path / "run" / "predictions.jsonl").read_bytes() == (whole / "predictions.jsonl").read_bytes()
    finally:
        subprocess.run(["umount", tmp_path], check=True)
