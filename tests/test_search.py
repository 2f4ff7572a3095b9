import json
import math
import re
import shlex
from pathlib import Path

import pytest
import tiny

from longdoc import run
from longdoc.config.composer import Composer
from longdoc.sweeps import launcher
from longdoc.sweeps.job import corpus_of, run_job

SEARCH = "-m", "hydra/sweeper=optuna"
RATE = "train.lr=tag(log, interval(1e-5, 1e-1))"


@pytest.fixture
def trained(monkeypatch):
    """Stands in for training, and lists each batch of jobs. Validation is best at a rate of 1e-3, and test worst."""
    batches = []

    def run_jobs(runs, sweep):
        batches.append([one.job for one in runs])
        for one in runs:
            if one.job.seed == 13:
                continue
            with one.claimed():
                score = 1 - abs(math.log10(one.job.train.lr or 1e-4) + 3) / 2
                result = {"validation": {"macro_f1": score}, "test": {"macro_f1": 1 - score}}
                (one.job.output / "result.json").write_text(json.dumps(result))
        return {one.job.output: "ended with status 1" for one in runs if one.job.seed == 13}

    monkeypatch.setattr(launcher, "run_jobs", run_jobs)
    monkeypatch.setattr(run, "_finish", lambda *_: None)
    return batches


def best_in(output):
    return shlex.split(output.rpartition(" trials: ")[2].splitlines()[0])


def rates(batches):
    return [job.train.lr for batch in batches for job in batch]


def test_the_search_homes_in_on_the_best_validation_score(arguments, trained, tmp_path, capsys):
    run.main([*SEARCH, *arguments(RATE, "hydra.sweeper.n_trials=24", "hydra.sweeper.n_jobs=2", f"output={tmp_path}")])
    printed = capsys.readouterr()
    errors = [abs(math.log10(rate) + 3) for rate in rates(trained)]
    assert best_in(printed.out) == [f"train.lr={rates(trained)[errors.index(min(errors))]}"]
    assert min(errors) < 0.2 and sum(errors[-10:]) < sum(errors[:10])
    assert [len(batch) for batch in trained] == [2] * 12 and printed.err.count("3 classes") == 1


def test_repeating_the_command_resumes_on_the_same_path(arguments, trained, tmp_path):
    words = [*SEARCH, *arguments(RATE)]
    for count in (5, 5, 12):
        run.main([*words, f"hydra.sweeper.n_trials={count}", f"output={tmp_path / 'broken'}"])
    resumed = rates(trained)
    trained.clear()
    run.main([*words, "hydra.sweeper.n_trials=12", f"output={tmp_path / 'whole'}"])
    assert resumed == rates(trained) and len(set(resumed)) == 12


def test_hydras_syntax_describes_the_space(arguments, trained, tmp_path, capsys):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "tune.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /hydra/sweeper: optuna\n"
        "hydra:\n  sweeper:\n    n_trials: 10\n    params:\n      train.warmup: interval(0, 1)\n      seed: 1,2\n"
    )
    space = "method=choice(truncation,fusion)", "method.parts=range(2,8,3)", "train.epochs=int(interval(2,4))"
    more = "experiment=tune", "seed=5", "+hydra.sweeper.params.train.class_weights=none,balanced"
    run.main(["-m", "-cd", str(tmp_path), *arguments(*space, *more, f"output={tmp_path / 'sweep'}")])
    jobs = [job for batch in trained for job in batch]
    assert len({job.train.warmup for job in jobs}) == 10 and {job.seed for job in jobs} == {5}
    assert {job.method["name"] for job in jobs} == {"truncation", "fusion"}
    assert set(re.findall(r"method\.parts=(\d+)", capsys.readouterr().err)) == {"2", "5"}
    assert {job.train.epochs for job in jobs} == {2, 3, 4}
    assert {job.train.class_weights for job in jobs} == {"none", "balanced"}


def test_failed_trials_do_not_end_the_study(arguments, trained, tmp_path, capsys):
    space = RATE, "seed=13,1", "method.max_tokens=64,9999"
    run.main([*SEARCH, *arguments(*space, "hydra.sweeper.n_trials=10", f"output={tmp_path}")])
    printed = capsys.readouterr().out
    assert "ended with status 1" in printed and "9999 cannot work" in printed and "Best of 10 trials" in printed
    assert {"seed=1", "method.max_tokens=64"} < set(best_in(printed))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*SEARCH], "nothing to search"),
        (["-m", RATE], "add hydra/sweeper=optuna"),
        ([*SEARCH, "train.rl=interval(0,1)"], "Unknown option train.rl"),
        ([*SEARCH, "train.lr=tag(log,interval(0,1))"], "above 0"),
        ([*SEARCH, RATE, "hydra.sweeper.n_trials=0"], "hydra.sweeper.n_trials=0 cannot work"),
        ([*SEARCH, RATE, "hydra.sweeper.sampler._target_=optuna.No"], "optuna.No"),
        ([*SEARCH, RATE, "method.max_tokens=9999"], "Every trial failed.\n  method.max_tokens=9999"),
        ([*SEARCH, RATE, "hydra.sweeper._target_=other.Sweeper"], "other.Sweeper cannot drive"),
        (["-m", "hydra/sweeper=ax"], "Choose from basic, optuna"),
        (["-m", "seed=range(0,1000000000)"], "the limit"),
    ],
)
def test_a_search_that_cannot_work_is_refused(arguments, refusal, tmp_path, words, message):
    assert message in refusal("run", *arguments(f"output={tmp_path / 'sweep'}"), *words)
    assert not (tmp_path / "sweep").exists()


def test_real_trials_end_with_a_report_and_settings_that_can_be_typed(arguments, tmp_path, monkeypatch, capsys):
    def run_jobs(runs, sweep):
        for one in runs:
            run_job(one.job, corpus_of(one.job), one.shared_stages)
        return {}

    monkeypatch.setattr(launcher, "run_jobs", run_jobs)
    space = "method=fusion", "fusion=ties", "fusion.keep=interval(0.1, 0.9)", "train.epochs=1"
    run.main([*SEARCH, *arguments(*space, "hydra.sweeper.n_trials=3", f"output={tmp_path}")])
    printed, notices = capsys.readouterr()
    assert notices.count(": already trained") == 6  # the three sub-models, by the two later trials
    results = {path.parent: tiny.result_of(path.parent) for path in tmp_path.glob("*/result.json")}
    best = results[Path(printed.rpartition("Run folder: ")[2].strip())]
    assert len(results) == 3 and (tmp_path / "report.html").exists()
    assert best["validation"]["macro_f1"] == max(one["validation"]["macro_f1"] for one in results.values())
    assert (
        Composer().grid(["fusion=ties", *best_in(printed)], False)[0].settings["fusion"] == best["settings"]["fusion"]
    )
