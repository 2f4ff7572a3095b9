"""The studies in conf/experiment, and what they are made of."""

import shlex

import numpy as np
import pytest
import tiny
import yaml

from longdoc import Classifier, run
from longdoc.config.composer import CONF, Composer
from longdoc.config.settings import Job
from longdoc.methods.merge_rules import RULES
from longdoc.sweeps import launcher
from longdoc.sweeps.job import corpus_of, run_job
from longdoc.training.base import configured_method


def jobs_of(*overrides):
    return [Job.checked(point.settings | {"output": "x"}) for point in Composer().grid(overrides, sweeping=True)]


def variant(study, name):
    lines = yaml.safe_load((CONF / "experiment" / f"{study}.yaml").read_text())["variants"]
    return next(shlex.split(line) for line in lines if f"method.name={name} " in line)


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares each job of a sweep the seconds that a new process takes to start."""

    def run_jobs(runs, sweep):
        for one in runs:
            run_job(one.job, corpus_of(one.job), one.shared_stages)
        return {}

    monkeypatch.setattr(launcher, "run_jobs", run_jobs)


def results_in(sweep):
    results = [(tiny.result_of(path.parent), path.parent) for path in sweep.glob("*/result.json")]
    return {"/".join(filter(None, (one["method"], one["fusion"]))): (one, folder) for one, folder in results}


@pytest.mark.parametrize("name", Composer().options("experiment"))
def test_every_job_of_every_experiment_has_valid_settings(name):
    assert all(configured_method(job).settings_of(job) for job in jobs_of(f"experiment={name}"))


def test_the_fusing_preset_holds_the_papers_settings():
    jobs = jobs_of("experiment=fusing_paper")
    assert len({(job.dataset["name"], job.method["name"]) for job in jobs}) == len(jobs) == 12
    for job in jobs:
        assert (job.train.epochs, job.train.batch_size, job.train.lr, job.encoder.attention_dropout) == (
            3,
            32,
            4e-5,
            0.1,
        )
        assert job.dataset.get("keep_paragraph_numbers", False) == job.dataset["name"].startswith("ecthr")
        encoder = job.with_encoder("en", Composer().encoders()).encoder.label
        assert encoder == ("longformer" if job.method["name"] == "longformer" else "bert")
    assert {job.scale.encoders["en"] for job in jobs_of("experiment=fusing_paper", "scale=smoke")} == {"minilm"}


def test_the_arabic_preset_holds_the_papers_settings():
    jobs = jobs_of("experiment=arabic_paper", "dataset=mawdoo3")
    lengths = {job.method["name"]: job.method.get("document_tokens") or job.method["max_tokens"] for job in jobs}
    assert lengths == dict(sentence_aggregation=128, key_sentence=128, longformer=1024, robert=1024, truncation=512)  # noqa: C408
    for job in jobs:
        assert (job.train.epochs, job.train.batch_size, job.train.lr, job.encoder.attention_dropout) == (
            5,
            64,
            5e-5,
            0.1,
        )
        assert job.with_encoder("ar", Composer().encoders()).encoder.name.endswith("arabertv02")


def test_the_command_line_picks_among_variants():
    (robert,) = jobs_of("experiment=arabic_paper", "dataset=mawdoo3", "method=robert", "train.lr=1e-5")
    assert (robert.method["joint"], robert.method["document_lr"]) == (True, 1e-5)
    (hybrid,) = jobs_of("experiment=arabic_paper", "dataset=mawdoo3", "method=hybrid")
    assert (hybrid.method["name"], hybrid.train.epochs) == ("hybrid", 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variants: [method=robert method.jont=true]", "Did you mean method.joint?"),
        ("variants: [{method: robert}]", "a list of lines"),
        ("variants: 3", "a list of lines"),
        ("published: {source: x, metrics: [accuracy], scores: {a: {b: [1, 2]}}}", "one value for each metric"),
    ],
)
def test_a_mistake_in_an_experiment_is_named(refusal, tmp_path, text, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(f"# @package _global_\n{text}\n")
    assert message in refusal("run", "-m", "--config-dir", tmp_path, "experiment=mine")


@pytest.mark.parametrize(
    ("preset", "have", "lack", "published"),
    [
        (
            "fusing_paper",
            "case2022",
            "ecthr, ecthr_anon, newsgroups",
            {"fusion/average": "44.20", "longformer": "84.05"},
        ),
        ("arabic_paper", "mawdoo3", "arabic_news", {"robert": "21.16", "truncation": "none"}),
    ],
)
def test_a_preset_leaves_out_what_is_lacking_and_reports_beside_its_paper(
    tiny_encoder, refusal, in_this_process, tmp_path, monkeypatch, capsys, preset, have, lack, published
):
    words = ["-m", f"experiment={preset}", "scale=smoke", "dataset.url=null", f"encoder.name={tiny_encoder}"]
    words += ["wandb.mode=disabled", f"output={tmp_path / 'sweep'}"]
    monkeypatch.setenv("LONGDOC_DATA", str(tmp_path))
    assert have in refusal("run", *words)
    tiny.write_rows(tmp_path / f"{have}.jsonl", tiny.rows())
    run.main(words)
    printed, results = capsys.readouterr().out, results_in(tmp_path / "sweep")
    assert f"left out, because their files are missing: {lack}." in printed
    for text in (printed, *((tmp_path / "sweep" / f"report.{kind}").read_text() for kind in ("html", "md", "tex"))):
        assert "not comparable" in " ".join(text.split())
        for name, score in published.items():
            assert f"{100 * results[name][0]['test']['macro_f1']:.2f} ({score})" in text
    assert "LONGDOC_DATA" in refusal("run", *words, f"dataset={have},{lack.split(', ')[0]}")


def of_every_method(words):
    """Without the usual method=truncation, which would keep only that method's variants of an experiment."""
    return [word for word in words if word != "method=truncation"]


@pytest.mark.slow
def test_the_fusion_study_trains_its_sub_models_once(arguments, in_this_process, tmp_path, capsys):
    run.main(
        ["-m", "experiment=fusion_study", *of_every_method(arguments("train.calibration=none", f"output={tmp_path}"))]
    )
    results = results_in(tmp_path)
    assert len(results) == 18 and {f"fusion/{rule}" for rule in RULES} < set(results)
    assert capsys.readouterr().err.count("part2: already trained") == 13  # of 14 jobs with three parts

    def tested(name):
        return tiny.probabilities(tiny.read_rows(results[name][1] / "predictions.jsonl"))

    parts = [tested(f"part{number}_alone") for number in (1, 2, 3)]
    assert np.abs(parts[0] - parts[1]).max() > 0.01
    np.testing.assert_allclose(tested("ensemble"), np.mean(parts, axis=0), atol=1e-5)
    fused, merged = results["fusion/average"][0], results["merged_only/average"][0]
    assert results["one_model"][0]["cost"]["train_tokens"] == fused["cost"]["train_tokens"]
    assert merged["validation"]["macro_f1"] == pytest.approx(fused["stages"]["fused"]["start_macro_f1"])
    assert [len(results[f"{name}_parts/average"][0]["stages"]) for name in ("two", "five")] == [3, 6]


@pytest.mark.parametrize(
    ("overrides", "names", "reused"),
    [
        (["method=robert,tobert", "method.max_tokens=32"], {"tobert": ["method=tobert", "method.max_tokens=32"]}, 1),
        (
            ["experiment=hybrid_study"],
            {name: variant("hybrid_study", name) for name in ("truncation_linear", "hybrid_encoder_alone")},
            2,
        ),
    ],
)
def test_a_job_that_reuses_a_stage_ends_as_it_would_alone(
    arguments, train, in_this_process, tmp_path, capsys, overrides, names, reused
):
    run.main(["-m", *of_every_method(arguments(*overrides, f"output={tmp_path}"))])
    assert capsys.readouterr().err.count("already trained") == reused
    for name, words in names.items():
        folder = results_in(tmp_path)[name][1]
        assert (folder / "predictions.jsonl").read_bytes() == (train(*words) / "predictions.jsonl").read_bytes()


def test_robert_reads_no_more_than_its_document_tokens(train):
    folder = train("method=robert", "method.max_tokens=32", "method.document_tokens=50", "train.epochs=1")
    assert Classifier.load(folder).predict(["the " * 100])[0]["read"] == pytest.approx(0.5, abs=0.01)


def test_a_sweep_of_format_1_is_known_again_although_its_settings_and_hashes_differ(
    arguments, in_this_process, tmp_path
):
    words = ["-m", *arguments("method=linear", "seed=1,2", f"output={tmp_path}")]
    run.main(words)
    for path in list(tmp_path.glob("*/config.yaml")):
        config = yaml.safe_load(path.read_text())
        del config["format"], config["published"], config["method"]["opening_words"], config["dataset"]["split_seed"]
        path.write_text(yaml.safe_dump(config))
        path.parent.rename(path.parent.with_name(f"{path.parent.name[:-8]}0123abcd"))
    before = {path: path.read_text() for path in tmp_path.glob("*/result.json")}
    run.main(words)
    assert len(before) == 2 and {path: path.read_text() for path in tmp_path.glob("*/result.json")} == before
