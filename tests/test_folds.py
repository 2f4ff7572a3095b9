"""Runs on small corpora: cross-validation, and training with no test split."""

import numpy as np
import pytest
import tiny
from sklearn.metrics import f1_score

from longdoc import Classifier, run
from longdoc.data.tokens import Tokenizer
from longdoc.results.report import build_report, write_report
from longdoc.sweeps import job


def noisy_rows():
    """A quarter of the labels are wrong, and three documents in a row are a group."""
    return [
        row | {"case": number // 3, "label": "tax" if number % 4 == 0 else row["label"]}
        for number, row in enumerate(tiny.rows())
    ]


@pytest.fixture
def fits(monkeypatch):
    learnt, fit = [], job.fit
    monkeypatch.setattr(job, "fit", lambda data, *rest: learnt.append(data) or fit(data, *rest))
    return learnt


def test_every_document_is_tested_once_by_a_model_that_never_saw_its_group(train, fits, capsys):
    table = noisy_rows()
    folder = train("method=linear", "dataset.folds=5", "dataset.group=case", rows=table)
    rows, result = tiny.read_rows(folder / "predictions.jsonl"), tiny.result_of(folder)
    assert [row["id"] for row in rows] == [row["id"] for row in table]
    *folds, final = ({document.id for document in data.documents} for data in fits)
    assert len(folds) == result["folds"] == 5 and len(final) == 60
    assert all(sum(row["id"] not in fold for fold in folds) == 1 for row in table)
    assert all(
        len({row["id"] in fold for row in table[start : start + 3]}) == 1 for fold in folds for start in range(0, 60, 3)
    )
    pooled = f1_score(*([row[key] for row in rows] for key in ("label", "prediction")), average="macro")
    interval = result["intervals"]["test"]
    assert result["test"]["macro_f1"] == pytest.approx(pooled) and interval["low"] < pooled < interval["high"]
    assert f"{100 * interval['low']:.1f} to {100 * interval['high']:.1f}" in capsys.readouterr().out


def test_folds_tokenise_each_document_once_for_training_and_resume(train, fits, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path / "cache"))
    words = "dataset.folds=3", "train.epochs=1"
    whole = train(*words)
    assert sum(len(np.load(index)["keys"]) for index in tmp_path.glob("cache/*/tokens/*/index.npz")) == 60

    def stop_in_the_third_fold(self, texts, tokenise=Tokenizer.__call__):
        if len(fits) == 3:
            raise KeyboardInterrupt
        return tokenise(self, texts)

    fits.clear()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Tokenizer, "__call__", stop_in_the_third_fold)
        train(*words, output=tmp_path / "run")
    fits.clear()
    again = train(*words, output=tmp_path / "run")
    assert len(fits) == 2  # the third fold, and the model that is kept
    assert (again / "predictions.jsonl").read_bytes() == (whole / "predictions.jsonl").read_bytes()


@pytest.mark.slow
def test_a_sweep_compares_methods_on_the_pooled_rows(arguments, tmp_path):
    words = "method=linear,truncation", "dataset.folds=3", "train.epochs=1", f"output={tmp_path}"
    run.main(["-m", *arguments(*words, rows=noisy_rows())])
    (comparison,) = build_report([tmp_path]).comparisons
    assert len(comparison.key.truth) == 60 and {row.name for row in comparison.rows} == {"linear", "truncation"}
    assert all(row.scores.mean == pytest.approx(row.result.test.macro_f1) for row in comparison.rows)
    assert len(comparison.hardware) == 1  # although the linear model never asked torch about it


def test_a_run_with_no_test_split_learns_from_all_and_gives_an_estimate(train, fits, tmp_path, capsys):
    folder = train("method=linear", "dataset.test_share=0", rows=noisy_rows())
    result = tiny.result_of(folder)
    assert len(fits[0].documents) == 60 and result["test"] is None
    assert 0 <= result["estimate"]["low"] < result["estimate"]["macro_f1"] <= result["estimate"]["high"] <= 1
    assert "estimate for new documents" in capsys.readouterr().out
    assert Classifier.load(folder).predict([tiny.clue("land")])[0]["prediction"] == "land"
    assert "has no test split, so it is not ranked" in " ".join(write_report([folder], tmp_path).split())
