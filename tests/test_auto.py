"""method=auto and `longdoc train`, as a user calls them."""

import csv
import json
import pickle
import random
import subprocess
import sys
from itertools import count

import numpy as np
import pytest
import tiny

from longdoc import Classifier, LongdocClassifier, cli
from longdoc.auto import fine_tuned_tier, frozen_tier, sparse_tier
from longdoc.auto.method import AutoSettings
from longdoc.config.composer import job_settings
from longdoc.models.neural import NeuralModel

QUIET = "wandb.mode=disabled"


def noisy(kind="multiclass", count=240, **options):
    """A fifth of the labels are another document's, so that there is always something left to gain."""
    rows = list(tiny.rows(kind, count, **options))
    return [row | {"label": rows[number - 1]["label"]} if number % 5 == 0 else row for number, row in enumerate(rows)]


@pytest.fixture
def keeping_every_tier(monkeypatch):
    for tier in (frozen_tier, fine_tuned_tier):
        monkeypatch.setattr(tier, "WORTHWHILE", -1)


def test_train_learns_from_every_label_and_says_what_it_did(tmp_path, capsys):
    table, output = tmp_path / "cases, 2024.csv", tmp_path / "run"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("the body", "topic"), *((row["text"], row["label"]) for row in tiny.rows())])
    options = "--text", "the body", "--label", "topic", "--time-limit", "1m30s", "--output", str(output)
    cli.main(["train", str(table), *options, QUIET])
    printed, result = capsys.readouterr().out, tiny.result_of(output)
    assert all(words in printed for words in ("Sparse experts", "Kept", "nothing to gain", "estimate for new"))
    assert (result["method"], result["test"], result["data"]["held_out"]) == ("auto", None, 60)
    assert result["estimate"]["low"] <= result["estimate"]["macro_f1"] == 1
    assert [row["prediction"] for row in Classifier.load(output).predict(map(tiny.clue, tiny.CLUES))] == [*tiny.CLUES]


def test_train_honours_a_split_column_and_sparse_needs_no_torch(tmp_path):
    rows = [row | {"split": "test" if number < 12 else "train"} for number, row in enumerate(tiny.rows())]
    words = ["train", str(tiny.write_rows(tmp_path / "cases.jsonl", rows)), "-o", "run", "method.tier=sparse", QUIET]
    code = f"import sys; from longdoc import cli; cli.main({words}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert [row["id"] for row in tiny.read_rows(tmp_path / "run/predictions.jsonl")] == [f"doc{n}" for n in range(12)]


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("documents", [20, 120])
def test_every_kind_of_task_is_learnt_even_from_twenty_documents(kind, documents):
    train, new = list(tiny.rows(kind, documents)), list(tiny.rows(kind, 24, seed=1))
    model = LongdocClassifier(overrides={"method.tier": "sparse"})
    model.fit([row["text"] for row in train], [row["label"] for row in train])
    assert model.score([row["text"] for row in new], [row["label"] for row in new]) > 0.9


def test_random_labels_get_an_estimate_near_chance():
    rng = random.Random(0)
    texts, labels = [tiny.filler(rng, 90) for _ in range(300)], rng.choices("ab", k=300)
    assert LongdocClassifier(overrides={"method.tier": "sparse"}).fit(texts, labels).estimate_["macro_f1"] < 0.58


@pytest.mark.parametrize("words", [("税收", "工资"), ("ภาษี", "ค่าจ้าง"), ("किताब", "कुतुब"), ("ضريبة", "أجور")])
def test_any_script_is_learnt(words):
    texts = [f"{number} {words[number % 2] * 2} {words[number % 2]}" for number in range(40)]
    model = LongdocClassifier(overrides={"method.tier": "sparse"}).fit(texts, [number % 2 for number in range(40)])
    assert model.predict(list(words)).tolist() == [0, 1]


def test_a_model_keeps_nothing_that_only_one_document_has(train):
    rows = list(tiny.rows())
    rows[0]["text"] += " DE89370400440532013000"
    run = train("method=auto", "method.tier=sparse", rows=[*rows, rows[0] | {"id": "copy"}])
    assert "3704" not in (run / "model/terms.json").read_text()


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
def test_all_tiers_are_saved_and_only_unsure_documents_reach_the_encoder(train, kind, keeping_every_tier, monkeypatch):
    run = train("method=auto", rows=noisy(kind, 300))
    assert [(tier["tier"], tier["kept"]) for tier in tiny.result_of(run)["details"]["tiers"]] == [
        (tier, True) for tier in ("sparse", "frozen", "fine_tuned")
    ]
    tested, texts = tiny.read_rows(run / "predictions.jsonl"), {row["id"]: row["text"] for row in noisy(kind, 300)}
    classifier, texts = Classifier.load(run), [texts[row["id"]] for row in tested]
    for one in (classifier, pickle.loads(pickle.dumps(classifier))):
        found = tiny.probabilities(one.predict(texts, batch_size=1))
        np.testing.assert_allclose(found, tiny.probabilities(tested), atol=1e-4)
    encoded, encode = [], NeuralModel.vectors
    monkeypatch.setattr(NeuralModel, "vectors", lambda model, chunks: encoded.extend(chunks) or encode(model, chunks))
    classifier.saved.model.first.gate.margin[:] = 0
    classifier.predict(texts)
    assert not encoded


def test_the_encoder_is_kept_where_meaning_tells_and_no_word_repeats(minilm):
    animals = "dog cat horse cow sheep goat lion tiger bear wolf fox deer rabbit mouse whale shark eagle owl frog snake"
    places = "France Spain Italy Germany Poland Norway Egypt Kenya Brazil Peru Chile Japan China India Canada Mexico"
    texts = [f"We talked about {word}." for word in (*animals.split(), *places.split())]
    model = LongdocClassifier(overrides={"method.tier": "frozen"}).fit(texts, ["animal"] * 20 + ["place"] * 16)
    assert model.predict(["We talked about monkey.", "We talked about Sweden."]).tolist() == ["animal", "place"]


def test_a_tier_that_earns_nothing_is_not_in_the_model(train):
    run = train("method=auto", "method.tier=frozen", rows=noisy(before=700, count=150))
    tiers = tiny.result_of(run)["details"]["tiers"]
    assert [tier["kept"] for tier in tiers] == [True, False] and not list(run.rglob("encoder.json"))
    kept = json.loads((run / "model/longdoc.json").read_text())["model"]["settings"]["experts"]
    assert (
        set(kept) - {"explainer"}
        == {name for name, share in tiers[0]["experts"].items() if share}
        != set(tiers[0]["experts"])
    )


def test_with_no_time_there_is_still_a_model_and_its_plan_repeats_with_any_limit(train, capsys):
    hurried = train("method=auto", "method.time_limit=0.001", rows=noisy())
    assert "No time for: opening" in capsys.readouterr().out and tiny.result_of(hurried)["test"]["macro_f1"] > 0.6
    repeated = train("method=auto", f"method.plan={hurried}", rows=noisy())
    assert tiny.read_rows(repeated / "predictions.jsonl") == tiny.read_rows(hurried / "predictions.jsonl")


def test_a_slow_machine_repeats_a_plan_in_full(train, keeping_every_tier):
    full = train("method=auto", rows=noisy(count=300))
    repeated = train("method=auto", "method.time_limit=0.001", f"method.plan={full}", rows=noisy(count=300))
    assert tiny.read_rows(repeated / "predictions.jsonl") == tiny.read_rows(full / "predictions.jsonl")


def test_a_stopped_run_goes_on_from_its_finished_experts(train, tmp_path, monkeypatch):
    whole, calls = train("method=auto", "method.tier=sparse", rows=noisy()), count()

    def stopping_once(learn):
        def wrapped(*arguments, **options):
            if next(calls) == 4:
                raise KeyboardInterrupt
            return learn(*arguments, **options)

        return wrapped

    monkeypatch.setattr(sparse_tier, "EXPERTS", {name: stopping_once(one) for name, one in sparse_tier.EXPERTS.items()})
    with pytest.raises(SystemExit):
        train("method=auto", "method.tier=sparse", rows=noisy(), output=tmp_path / "run")
    resumed = train("method=auto", "method.tier=sparse", rows=noisy(), output=tmp_path / "run")
    assert next(calls) == len(sparse_tier.EXPERTS) + 1
    assert tiny.read_rows(resumed / "predictions.jsonl") == tiny.read_rows(whole / "predictions.jsonl")


@pytest.mark.parametrize(("cue", "named"), [("opening", "opening"), ("length", "length"), ("middle", None)])
def test_a_shortcut_is_named(train, cue, named):
    rng = random.Random(0)

    def text(label):
        before, after = (0, 300) if cue == "opening" else (150, 150)
        if cue == "length":
            return tiny.filler(rng, rng.randint(250, 300) + 200 * (label == "tax"))
        return f"{tiny.filler(rng, before)} {tiny.clue(label)} {tiny.filler(rng, after)}"

    rows = [{"text": text(label), "label": label} for label in ["tax", "land"] * 50]
    lines = tiny.result_of(train("method=auto", "method.tier=sparse", rows=rows))["summary"]
    assert [named in line for line in lines if "shortcut" in line] == ([True] if named else [])


@pytest.mark.parametrize(("typed", "seconds"), [(90, 90), ("90", 90), ("90s", 90), ("10m", 600), ("1h30m", 5400)])
def test_a_time_limit_is_seconds_or_has_units(typed, seconds):
    assert AutoSettings.checked(job_settings({"method.time_limit": typed})["method"]).time_limit == seconds


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("method.time_limit=soon", "such as 90s"),
        ("method.time_limit=0", "greater than 0"),
        ("method.tier=best", "frozen"),
        ("method.plan=nowhere", "not a finished run"),
        ("trainer.devices=2", "one device"),
    ],
)
def test_what_cannot_work_is_refused_before_training(arguments, refusal, setting, cause, tmp_path):
    assert cause in refusal("run", *arguments("method=auto", setting), f"output={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()
