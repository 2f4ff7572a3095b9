import csv
import json
import shutil

import pytest
import tiny
from sklearn.metrics import confusion_matrix, f1_score

from longdoc import Classifier, LongdocError, cli
from longdoc.inference.suggestions import _varied

AUTO = ["method=auto", "method.tier=sparse", "dataset.test_share=0"]


def longdoc(*words):
    cli.main([str(word) for word in words])


@pytest.fixture(scope="module")
def model(train):
    return train("method=linear")


@pytest.mark.parametrize("method", [AUTO, ["method=linear", "dataset.folds=3"]])
@pytest.mark.parametrize(("kind", "wrong"), [("multiclass", "land"), ("multilabel", ["land"])])
def test_review_puts_planted_labels_first_and_shows_why(train, tmp_path, method, kind, wrong):
    table = list(tiny.rows(kind, count=120))
    for number in (9, 33):  # their clue is of tax alone
        table[number]["label"] = wrong
    run, data = train(*method, rows=table), tiny.write_rows(tmp_path / "data.jsonl", table)
    longdoc("review", run, "--output", tmp_path / "plain.jsonl")
    longdoc("review", run, data, "--count", 2, "--output", tmp_path / "why.jsonl")
    rows = tiny.read_rows(tmp_path / "why.jsonl")
    assert [row["id"] for row in tiny.read_rows(tmp_path / "plain.jsonl")[:2]] == [row["id"] for row in rows]
    assert {row["id"] for row in rows} == {"doc9", "doc33"}
    longdoc("review", run, data, "--count", 2, "--output", tmp_path / "why.html")
    page = (tmp_path / "why.html").read_text("utf-8")
    assert "<h1>2 labels to check</h1>" in page and "Wrong" not in page and page.count("<article") == 2
    assert Classifier.load(run).review() == tiny.read_rows(tmp_path / "plain.jsonl")
    for row in rows:
        assert row["label"] == wrong and row["prediction"] in ("tax", ["tax"])
        assert [one["label"] for one in row["evidence"]] == ["tax", "land"] and "levy" in row["evidence"][0]["text"]


def test_review_says_what_it_cannot_do(model, refusal, tmp_path, capsys):
    longdoc("review", model)
    assert "dataset.folds=5" in capsys.readouterr().err
    assert "not its model alone" in refusal("review", model / "model")
    with pytest.raises(LongdocError, match="Only a run folder"):
        Classifier(Classifier.load(model).saved).review()
    assert "at least 1" in refusal("review", model, "--count", 0)
    (shutil.copytree(model, tmp_path / "run") / "held_out.npz").write_bytes(b"PK")
    assert "damaged" in refusal("review", tmp_path / "run")


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_train_reads_suggestions_once_they_are_filled_in(tmp_path, refusal, suffix):
    old = [{"body": row["text"], "topic": row["label"]} for row in tiny.rows()]
    options = "--text", "body", "--label", "topic", "method=linear", "wandb.mode=disabled"
    data, output = tiny.write_rows(tmp_path / "old.jsonl", old), tmp_path / f"next{suffix}"
    longdoc("train", data, "--output", tmp_path / "first", *options)
    torn = {"id": "torn", "text": f"={tiny.clue('tax')} {tiny.clue('land')}"}
    pool = [*tiny.rows(count=4, seed=8), torn, torn | {"id": "copy"}, {"id": "old", "text": old[0]["body"]}]
    pool = tiny.write_rows(tmp_path / "pool.jsonl", [*pool, {"id": "empty", "text": ""}])
    longdoc("suggest", tmp_path / "first", pool, "--count", 9, "--output", output)
    if suffix == ".csv":
        rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
        assert next(row["body"] for row in rows if row["id"] == "torn").startswith("'=")
        with output.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *((row | {"topic": "tax"}).values() for row in rows)])
    else:
        rows = tiny.read_rows(output)
        tiny.write_rows(output, [row | {"topic": "tax"} for row in rows])
    assert {row["id"] for row in rows} == {"doc0", "doc1", "doc2", "doc3", "torn"} and not rows[0]["topic"]
    assert "may hold labels" in refusal("suggest", tmp_path / "first", pool, "--output", output)
    longdoc("train", data, output, "--output", tmp_path / "second", *options)
    assert sum(tiny.result_of(tmp_path / "second")["data"]["documents"].values()) == 65


def test_suggestions_are_uncertain_and_varied(model, refusal, tmp_path, capsys):
    torn = [{"id": f"torn{n}", "text": f"{tiny.clue('tax')} {tiny.clue('land')} {n}"} for n in range(5)]
    pool = tiny.write_rows(tmp_path / "pool.jsonl", [*tiny.rows(count=30, seed=8), *torn])
    capsys.readouterr()
    longdoc("suggest", model, pool, "--count", 1)
    assert json.loads(capsys.readouterr().out)["id"].startswith("torn")
    (row,) = Classifier.load(model).suggest([tiny.clue("tax"), torn[0]["text"], tiny.clue("land")], count=1)
    assert row["id"] == "1"
    assert "1 to 1,000" in refusal("suggest", model, pool, "--count", 0)
    texts = ["red apple pie", "red apple tart", "red apple cake", "blue whale song", "blue whale tail", "green"]
    assert [texts[index].split()[0] for index in _varied(texts, 3)] == ["red", "blue", "green"]


def test_evaluate_shows_the_confusion_and_compares_two_models(model, train, tmp_path, capsys):
    swapped = [row | {"label": {"tax": "land", "land": "TAX"}.get(row["label"], "labour")} for row in tiny.rows()]
    other, table = train("method=linear", rows=swapped), list(tiny.rows(count=60, seed=7))
    table[0]["label"] = "land"
    checked = tiny.write_rows(tmp_path / "checked.jsonl", table)
    capsys.readouterr()
    longdoc("evaluate", model, checked, "--against", other, "--json", "--output", tmp_path / "rows.jsonl")
    result, truth = json.loads(capsys.readouterr().out), [row["label"] for row in table]
    predicted = [row["prediction"] for row in tiny.read_rows(tmp_path / "rows.jsonl")]
    assert result["confusion"] == confusion_matrix(truth, predicted, labels=list(result["per_class"])).tolist()
    rival = [{"tax": "land", "land": "tax"}.get(label, label) for label in predicted]
    lead = f1_score(truth, predicted, average="macro") - f1_score(truth, rival, average="macro")
    assert (
        0 < result["against"]["difference"]["low"] < lead == pytest.approx(result["against"]["difference"]["estimate"])
    )
    assert (result["against"]["only_model_right"], result["against"]["only_other_right"]) == (39, 1)
    longdoc("evaluate", model, checked, "--against", model, "--accuracy", 0.5)
    printed = capsys.readouterr().out
    assert "Neither is shown better" in printed and "2  'land'     .  20   1" in printed and "Accepted: " in printed
