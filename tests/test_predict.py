import csv
import json
import os
import shutil
import socket
from pathlib import Path

import pytest
import tiny

from longdoc import Classifier, LongdocError, cli
from longdoc.data.corpus import Document
from longdoc.data.text import MAX_CHARACTERS


@pytest.fixture(scope="module")
def model(train):
    return train("method=sentence_aggregation", "train.min_updates=60")


def longdoc(*words):
    cli.main([str(word) for word in words])


def test_a_copied_model_predicts_with_no_network_and_writes_no_cache(model, tmp_path, monkeypatch):
    shutil.copytree(model / "model", tmp_path / "copy")
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    table = list(tiny.rows(count=9, after=400, seed=3))
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "قضية (1).txt").write_text(table[0]["text"])
    inputs = tiny.write_rows(tmp_path / "new.jsonl", table), tmp_path / "new"
    longdoc("predict", tmp_path / "copy", *inputs, "--output", tmp_path / "labels.jsonl")
    rows = tiny.read_rows(tmp_path / "labels.jsonl")
    assert [row["id"] for row in rows] == [*(row["id"] for row in table), "قضية (1).txt"]
    assert list(rows[0]) == ["id", "prediction", "probabilities", "words", "read", "unfamiliar"]
    assert tiny.probabilities(rows).sum(1) == pytest.approx(1)
    assert not (tmp_path / "cache").exists()


def test_documents_are_read_only_as_they_are_needed(model):
    taken = []
    documents = (taken.append(number) or Document(str(number), "the levy") for number in range(10_000))
    next(Classifier.load(model).stream(documents, batch_size=8))
    assert len(taken) == 8


@pytest.mark.parametrize("method", [method for method in tiny.METHODS if method != "truncation"])
def test_evidence_points_at_the_clue(train, method):
    classifier = Classifier.load(train(f"method={method}", "train.min_updates=80", rows=tiny.rows(count=100)))
    table = list(tiny.rows(count=9, before=70, after=70, seed=4))
    texts = [f"  😀 é\r\n{row['text']}\n" for row in table]
    right = 0
    for row, text, true in zip(classifier.predict(texts, evidence=2), texts, table, strict=True):
        assert row["read"] == 1 and len(row["evidence"]) == 2
        assert all(text[one["start"] : one["end"]] == one["text"] for one in row["evidence"])
        assert row["evidence"][0]["score"] >= row["evidence"][1]["score"]
        if row["prediction"] == true["label"]:
            right += 1
            clue = tiny.clue(true["label"])  # a passage that the weights of words find need not be whole sentences
            assert (clue[20:-20] if method == "linear" else clue) in row["evidence"][0]["text"]
    assert right >= 3


def test_evidence_comes_only_from_what_was_read(train):
    classifier = Classifier.load(train("method.keep=tail", "method.max_tokens=102", "train.epochs=1"))
    (row,) = classifier.predict(["the " * 399 + "the"], evidence=9)
    assert row["read"] == pytest.approx(0.25, abs=0.001)
    assert min(one["start"] for one in row["evidence"]) >= 1200


def test_the_page_and_the_spreadsheet_keep_text_as_text(model, tmp_path):
    table = tiny.write_rows(tmp_path / "new.jsonl", [{"id": "=1+1", "text": "<script>x</script> levy duty tariff"}])
    for name in ("out.html", "out.csv"):
        longdoc("predict", model, table, "--evidence", 1, "--output", tmp_path / name)
    label = Classifier.load(model).predict(["<script>x</script> levy duty tariff"])[0]["prediction"]
    page = (tmp_path / "out.html").read_text()
    assert "<mark" in page and "&lt;script&gt;x" in page and "<script" not in page
    assert list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))[1][:2] == ["'=1+1", label]


def test_a_failure_midway_keeps_the_earlier_file(model, refusal, tmp_path):
    table = tiny.write_rows(tmp_path / "new.jsonl", tiny.rows(count=9))
    assert "is an input" in refusal("predict", model, table, "--output", table)
    longdoc("predict", model, table, "--output", tmp_path / "out.jsonl")
    earlier = (tmp_path / "out.jsonl").read_text()
    table.write_text(table.read_text() + "{broken\n")
    assert "10" in refusal("predict", model, table, "--batch-size", 2, "--output", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == earlier
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.jsonl", "out.jsonl"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [("one text", "list of texts"), ([None], "not a text"), (["x" * (MAX_CHARACTERS + 1)], "limit")],
)
def test_bad_input_to_the_python_interface(model, texts, message):
    with pytest.raises(LongdocError, match=message):
        Classifier.load(model).predict(texts)


def edit_manifest(folder, **changes):
    path = folder / "longdoc.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "weights.safetensors").unlink(), "weights.safetensors is missing"),
        (lambda folder: os.truncate(folder / "weights.safetensors", 999), "weights.safetensors is not as it was saved"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "tokenizer.json is not as it was saved"),
        (lambda folder: (folder / "longdoc.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "longdoc.json").unlink(), "holds no longdoc model"),
        (lambda folder: edit_manifest(folder, format=3), "Upgrade longdoc"),
        (lambda folder: edit_manifest(folder, task={"classes": ["a"]}), "do not match"),
        (
            lambda folder: edit_manifest(
                folder, model={"kind": "planted:Model", "settings": {}, "sha256": {}, "members": {}}
            ),
            "never imports code",
        ),
    ],
)
def test_a_damaged_model_gets_a_clear_error_and_runs_no_code(model, refusal, tmp_path, monkeypatch, damage, message):
    folder = shutil.copytree(model / "model", tmp_path / "model")
    (folder / "planted.py").write_text("raise SystemExit('code ran')")
    monkeypatch.syspath_prepend(folder)
    damage(folder)
    assert message in refusal("predict", folder, tiny.write_rows(tmp_path / "new.jsonl", tiny.rows(count=1)))


def test_evaluate_lists_the_most_confident_mistakes(model, tmp_path, capsys):
    table = list(tiny.rows(count=12, seed=7))
    table[0]["label"], table[1]["label"], table[2]["label"], table[3]["label"] = "land", " LABOUR", "new", ""
    longdoc("evaluate", model, tiny.write_rows(tmp_path / "checked.jsonl", table), "--json")
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert result["metrics"]["accuracy"] == pytest.approx(9 / 11)
    assert {one["id"] for one in result["mistakes"]} == {"doc0", "doc2"}
    assert result["mistakes"][0]["confidence"] >= result["mistakes"][1]["confidence"]
    assert "no label: 1 (doc3)" in printed.err and "count as mistakes: new" in printed.err


def test_evaluation_and_prediction_share_a_threshold(train, tmp_path, capsys):
    table = list(tiny.rows("multilabel", count=80))
    folder = train("method=linear", "train.threshold=0.97", rows=table)
    rows = tiny.read_rows(folder / "predictions.jsonl")
    assert all(row["prediction"] == [name for name, p in row["probabilities"].items() if p > 0.97] for row in rows)
    assert [] in [row["label"] for row in rows]

    tested = tiny.write_rows(
        tmp_path / "test.jsonl", [row for row in table if row["id"] in {one["id"] for one in rows}]
    )
    capsys.readouterr()
    longdoc("evaluate", folder, tested, "--json")
    assert json.loads(capsys.readouterr().out)["metrics"] == tiny.result_of(folder)["test"]
    longdoc("predict", folder, tested, "--threshold", "1e-12")
    assert all(len(json.loads(line)["prediction"]) == 3 for line in capsys.readouterr().out.splitlines())


def test_cache_clear_removes_the_text_and_nothing_else(train, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path))
    (tmp_path / "mine.txt").touch()
    train("train.epochs=1")
    assert list(tmp_path.rglob("tokens.bin"))
    longdoc("cache", "clear")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_audit_takes_a_file_or_a_data_set(tiny_encoder, tmp_path, capsys):
    table = tiny.write_rows(
        tmp_path / "a (1).jsonl", ({"body": row["text"], "label": row["label"]} for row in tiny.rows())
    )
    longdoc("audit", table, "dataset.text=body", f"encoder.name={tiny_encoder}")
    assert "labour" in capsys.readouterr().out
    longdoc("audit", "demo", f"encoder.name={tiny_encoder}", "--json")
    assert "flood" in json.dumps(json.loads(capsys.readouterr().out))


@pytest.mark.parametrize("method", tiny.METHODS)
def test_models_of_format_1_still_give_their_scores(method):
    stored = Path(__file__).parent / "stored" / "format1"
    expected = json.loads((stored / "expected.json").read_text())
    rows = Classifier.load(stored / method, device="cpu").predict(expected["texts"])
    assert tiny.probabilities(rows).ravel() == pytest.approx(expected[method], abs=1e-4)
