"""What a saved model holds and reads, what it exports, and the folders of earlier releases."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import transformers

from longdoc import Classifier, cli
from longdoc.results.report import build_report


@pytest.mark.parametrize(
    ("family", "kind", "overrides"),
    [
        *((family, "multiclass", "") for family in ("bert", "roberta", "distilbert", "electra", "albert", "mpnet")),
        ("bert", "multilabel", "method.keep=tail"),
        ("bert", "binary", "method=longformer method.window=16"),
    ],
)
def test_an_export_predicts_in_a_pipeline_as_the_model_does(train, tmp_path, family, kind, overrides):
    encoder = tiny.save_tiny_encoder(tmp_path / "encoder", family)
    folder = train(f"encoder.name={encoder}", "method.max_tokens=48", *overrides.split(), rows=tiny.rows(kind))
    cli.main(["export", str(folder), str(tmp_path / "out")])
    texts = [row["text"] for row in tiny.rows(kind, count=6, after=90, seed=1)]
    ours = Classifier.load(folder, device="cpu").predict(texts)
    pipeline = transformers.pipeline("text-classification", str(tmp_path / "out"), truncation=True, device="cpu")
    for row, theirs in zip(ours, pipeline(texts, top_k=None), strict=True):
        assert {one["label"]: one["score"] for one in theirs} == pytest.approx(row["probabilities"], abs=5e-3)
    assert len({path.stat().st_mode for path in (tmp_path / "out").iterdir()}) == 1


@pytest.mark.parametrize("overrides", ["method=hybrid", "method=robert", "method.keep=head_tail"])
def test_an_export_that_could_not_predict_alike_has_no_head(train, tmp_path, capsys, overrides):
    cli.main(["export", str(train(overrides, "train.epochs=1")), str(tmp_path / "out")])
    assert "no classification head" in capsys.readouterr().out and not list(tmp_path.glob("out/head*"))
    model, report = transformers.AutoModel.from_pretrained(tmp_path / "out", output_loading_info=True)
    assert model.config.architectures == ["BertModel"] and not report["unexpected_keys"]


@pytest.mark.parametrize("overrides", ["method=linear method.ngrams=2", "method=hybrid train.epochs=1"])
def test_a_model_keeps_no_term_of_a_single_document(train, overrides):
    table = [row | {"text": f"iban{number}x iban{number}x {row['text']}"} for number, row in enumerate(tiny.rows())]
    folder = train(*overrides.split(), rows=[*table, table[0] | {"id": "copy"}])
    kept = b"".join(path.read_bytes() for path in (folder / "model").rglob("*.*"))
    assert b"tariff" in kept and b"iban" not in kept


def test_a_scale_cuts_a_runs_documents_and_not_new_ones(train):
    folder = train("method=linear", "scale=smoke", "scale.max_words=40")
    assert all(row["read"] < 1 for row in tiny.read_rows(folder / "predictions.jsonl"))
    late = list(tiny.rows(count=3, before=200, seed=1))
    rows = Classifier.load(folder).predict([row["text"] for row in late])
    assert [(row["prediction"], row["read"]) for row in rows] == [(row["label"], 1) for row in late]


def test_a_data_frame_gives_a_row_for_each_row(train):
    table = [{"body": row["text"], "text": "the", "label": row["label"]} for row in tiny.rows()]
    classifier = Classifier.load(train("method=linear", "dataset.text=body", rows=table))
    frame = pd.DataFrame([*table[:5], {"text": "the"}])
    for given in (frame, frame.body, frame[["body"]].rename(columns={"body": "other"})):
        assert [row["prediction"] for row in classifier.predict(given)] == [*frame.label[:5], None]


def test_a_linear_model_trains_and_predicts_without_torch(arguments, tmp_path):
    code = "import sys; from longdoc import cli; cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    words = arguments("method=linear", f"output={tmp_path}")
    for command in (["run", *words], ["predict", tmp_path, words[1].partition("=")[2], "--evidence", "1"]):
        subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)


def test_a_run_folder_of_format_1_is_reported_and_predicts(tmp_path):
    stored = Path(__file__).parent / "stored" / "format1"
    reference = next((Path(__file__).parents[1] / "multirun" / "reference" / "ecthr").glob("ecthr-linear-seed1-*"))
    folder = shutil.copytree(reference, tmp_path / "run")
    shutil.copytree(stored / "linear", folder / "model")
    result, expected = tiny.result_of(folder), json.loads((stored / "expected.json").read_text())
    (row,) = build_report([folder]).comparisons[0].rows
    assert result["format"] == 1 and row.scores.mean == pytest.approx(result["test"]["macro_f1"])
    scores = tiny.probabilities(Classifier.load(folder).predict(expected["texts"]))
    np.testing.assert_allclose(scores.ravel(), expected["linear"], atol=1e-4)
