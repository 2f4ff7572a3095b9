import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

from longdoc import Classifier, LongdocClassifier, LongdocError, cli, estimator

TABLE = pd.DataFrame(tiny.rows())
TEXTS, LABELS = TABLE.text.tolist(), TABLE.label.tolist()
CLUES = [tiny.clue(label) for label in ("tax", "labour", "land")]


@pytest.fixture
def linear():
    return LongdocClassifier("linear")


@pytest.fixture
def on_tiny(tiny_encoder):
    common = {"trainer.precision": 32, "trainer.accelerator": "cpu", "train.min_updates": 30}
    return {"encoder.name": tiny_encoder, **common}


@pytest.fixture
def learnt_from(monkeypatch):
    """The data and the settings of each call of the function that trains."""
    calls, fit = [], estimator.fit
    monkeypatch.setattr(estimator, "fit", lambda data, job, where: calls.append((data, job)) or fit(data, job, where))
    return calls


@pytest.mark.parametrize("method", ["linear", "hybrid"])
def test_it_trains_the_model_that_the_command_trains(train, on_tiny, tmp_path, method):
    model = LongdocClassifier(method, overrides=on_tiny).fit(TEXTS, LABELS)
    folder = train(f"method={method}", "dataset.test_share=0")
    np.testing.assert_allclose(
        model.predict_proba(TEXTS), tiny.probabilities(Classifier.load(folder, device="cpu").predict(TEXTS)), atol=1e-5
    )
    assert model.estimate_ == pytest.approx(tiny.result_of(folder)["estimate"])
    model.save(tmp_path / "model")
    again = Classifier.load(tmp_path / "model", device="cpu").predict(TEXTS)
    np.testing.assert_allclose(tiny.probabilities(again), model.predict_proba(TEXTS), atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        ("tax", "labour", "land"),
        (10, 2, -1),
        (1.0, 0.5, 2.0),
        ("10", "9", "01"),
        ("a", "A", " a"),
        (True, False, False),
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda y: pd.Series(y, dtype="category")])
def test_labels_come_back_in_their_own_type(linear, names, container):
    labels = [dict(zip(tiny.CLUES, names, strict=True))[label] for label in LABELS]
    predicted = linear.fit(TEXTS, container(labels)).predict(CLUES).tolist()
    assert predicted == list(names) and list(map(type, predicted)) == list(map(type, names))
    assert linear.classes_.tolist() == sorted(set(names))
    assert linear.classes_[linear.predict_proba(CLUES).argmax(1)].tolist() == predicted


def test_texts_may_be_any_column(linear, tmp_path, capsys):
    frame = TABLE.rename(columns={"text": "body", "label": "topic"}).sample(frac=1, random_state=0)
    expected = linear.fit(frame.body.tolist(), frame.topic.tolist()).predict_proba(frame.body.tolist())
    for texts in (frame.body.to_numpy(), frame[["body"]].to_numpy(), frame[["body"]], frame.body):
        np.testing.assert_array_equal(linear.fit(texts, frame[["topic"]]).predict_proba(texts), expected)
    np.testing.assert_array_equal(linear.predict_proba(frame), expected)  # it knows its column among others
    linear.save(tmp_path / "model")
    frame.to_csv(tmp_path / "cases.csv")
    cli.main(["predict", str(tmp_path / "model"), str(tmp_path / "cases.csv")])
    assert capsys.readouterr().out.count('"prediction"') == len(frame)


def test_several_labels_may_be_lists_or_a_matrix(linear):
    table = pd.DataFrame(tiny.rows("multilabel", count=120))
    known, new, binarizer = table[:90], table[90:], MultiLabelBinarizer()
    matrix, truth = binarizer.fit_transform(known.label), binarizer.transform(new.label)
    for lists in (known.label, list(map(set, known.label))):
        assert linear.fit(known.text, lists).predict(new.text) == [sorted(labels) for labels in new.label]
        assert linear.score(new.text, new.label) == 1 and linear.score(new.text, [["tax"]] * len(new)) < 0.2
    for given in (matrix, matrix.tolist(), sparse.csr_array(matrix), pd.DataFrame(matrix, columns=binarizer.classes_)):
        assert f1_score(truth, linear.fit(known.text, given).predict(new.text), average="macro") == 1
    assert linear.classes_.tolist() == ["labour", "land", "tax"]
    assert (cross_val_score(linear, table.text, table.label, cv=KFold(2)) > 0.9).all()
    assert (cross_val_score(linear, known.text, matrix, cv=2, scoring="f1_micro") > 0.9).all()


def test_it_works_in_scikit_learns_model_selection(linear):
    assert is_classifier(linear) and clone(linear).get_params() == linear.get_params()
    assert cross_val_score(linear, TABLE.text, TABLE.label, cv=2, scoring="roc_auc_ovr").tolist() == [1, 1]
    assert cross_val_predict(linear, TEXTS, LABELS, cv=2, method="predict_proba").shape == (60, 3)
    assert make_pipeline(FunctionTransformer(np.char.upper), linear).fit(TEXTS, LABELS).score(TEXTS, LABELS) == 1
    grid = {"overrides": [{"scale.max_words": np.int64(words)} for words in (5, 500)]}  # the clue is at word 19
    search = GridSearchCV(linear, grid, cv=2, error_score="raise", n_jobs=2).fit(TEXTS, LABELS)
    assert search.best_index_ == 1 and search.cv_results_["mean_test_score"][0] < 0.7
    assert search.predict(CLUES).tolist() == ["tax", "labour", "land"]


def test_a_group_is_held_out_whole(linear, learnt_from):
    groups = np.arange(60) // 6
    cross_val_score(linear, TEXTS, LABELS, groups=groups, params={"groups": groups}, cv=GroupKFold(2))
    assert len(learnt_from) == 2
    for data, _ in learnt_from:
        train, validation = (
            {groups[TEXTS.index(text)] for text in data.texts[s]} for s in (data.train, data.validation)
        )
        assert validation and not train & validation


def test_an_empty_document_gets_the_shares_of_the_classes(linear, caplog):
    texts, labels = [*TEXTS, " ", None], ["tax" if label == "tax" else "other" for label in [*LABELS, "tax", "tax"]]
    linear.fit(pd.Series(texts), labels)
    assert "no text: 2 (at 60, 61)" in caplog.text
    np.testing.assert_allclose(linear.predict_proba(pd.Series(["", None])), [[2 / 3, 1 / 3]] * 2)
    assert linear.predict(["", CLUES[0]]).tolist() == ["other", "tax"]
    assert linear.predict([]).shape == (0,) and linear.predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize("method", tiny.METHODS)
def test_it_and_a_loaded_classifier_can_be_pickled(on_tiny, tmp_path, method):
    model = LongdocClassifier(method, overrides=on_tiny | {"train.epochs": 1}).fit(TEXTS, LABELS)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(CLUES), model.predict_proba(CLUES))
    model.save(tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".safetensors"}
    loaded = Classifier.load(tmp_path)
    assert pickle.loads(pickle.dumps(loaded)).predict(CLUES, evidence=1) == loaded.predict(CLUES, evidence=1)


FIT = """
import signal, sys, json
from longdoc import LongdocClassifier

texts, labels, overrides = json.load(sys.stdin)
LongdocClassifier("linear").fit(texts, labels).predict(texts)
assert not {"torch", "wandb"} & set(sys.modules)
handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
LongdocClassifier("truncation", overrides=overrides).fit(texts, labels).predict(texts)
assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
assert "wandb" not in sys.modules or not sys.modules["wandb"].run
"""


def test_it_writes_nothing_outside_the_cache_and_leaves_no_stages(on_tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())  # importing Lightning imports matplotlib
    for name in ("HOME", "WANDB_DIR", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path / "cache"))
    given = pd.Series([TEXTS, LABELS, on_tiny | {"encoder.name": str(on_tiny["encoder.name"])}]).to_json(
        orient="values"
    )
    done = subprocess.run([sys.executable, "-c", FIT], input=given, text=True, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]
    assert not [*tmp_path.glob("cache/*/fits/*"), *tmp_path.glob("cache/*/logs/*")]


def test_wandb_logs_when_it_is_asked_to(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path))
    LongdocClassifier("linear", overrides={"wandb.mode": "offline"}).fit(TEXTS, LABELS)
    (record,) = tmp_path.glob("*/logs/*/wandb/offline-run-*/*.wandb")
    assert b"estimate/macro_f1" in record.read_bytes()


def test_the_language_chooses_the_encoder_and_a_time_limit_goes_only_where_it_applies(learnt_from, caplog):
    texts = [
        f"Das Gericht hat die Klage Nummer {number} abgewiesen. {text[-40:]}" * 2 for number, text in enumerate(TEXTS)
    ]
    LongdocClassifier("linear", time_limit=60, overrides={"dataset.language": "de"}).fit(texts, LABELS)
    ((data, job),) = learnt_from
    assert (data.task.language, job.encoder.label) == ("de", "multilingual_minilm")
    assert "time_limit" not in job.method and "time_limit does not apply" in caplog.text


@pytest.mark.parametrize(
    ("overrides", "given", "message"),
    [
        ({}, ("one text", ["tax"]), "list of texts"),
        ({}, (TEXTS, LABELS[1:]), "60 texts and 59 labels"),
        ({}, (TEXTS, LABELS, [1]), "60 texts and 1 groups"),
        ({}, (TEXTS, ["tax"] * 60), "two or more"),
        ({}, (TEXTS, [None, *LABELS[1:]]), "Document 0 has no usable label"),
        ({}, (TEXTS, [1, *LABELS[1:]]), "mix text and numbers"),
        ({}, (TEXTS[:3], LABELS[:3]), "Too few documents"),
        ({}, (TABLE[["id", "label"]], LABELS), "no column text"),
        ({"trainer.devices": 2}, (TEXTS, LABELS), "one device"),
        ({"dataset.folds": 5}, (TEXTS, LABELS), "is for `longdoc run`"),
        ({"train.epoch": 2}, (TEXTS, LABELS), "Did you mean train.epochs"),
    ],
)
def test_what_cannot_work_is_refused(overrides, given, message):
    model = LongdocClassifier("linear", overrides=overrides)
    with pytest.raises(LongdocError, match=message):
        model.fit(*given)
    with pytest.raises(NotFittedError):
        model.predict(TEXTS)
