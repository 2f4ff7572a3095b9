"""The methods in a user's own Trainer, and a user's callbacks and loggers in longdoc's."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import tiny
import torch
from sklearn.metrics import f1_score, log_loss
from sklearn.preprocessing import MultiLabelBinarizer
from test_installed import blocks

from longdoc import Classifier, LongdocError, methods
from longdoc.data import DocumentDataModule

CLASSES = ["labour", "land", "tax"]
QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")


def pair(kind="multiclass", **options):
    table = pd.DataFrame(tiny.rows(kind, **options))
    return table.text.tolist(), table.label.tolist()


@pytest.mark.parametrize("name", methods.__all__)
def test_a_method_trains_in_a_users_trainer(tiny_encoder, tmp_path, name):
    torch.manual_seed(0)
    kind, validation, test = getattr(methods, name), pair(count=15, seed=1), pair(count=35, seed=2)
    model = kind.from_pretrained(tiny_encoder, classes=CLASSES, max_tokens=64)
    before = {key: value.clone() for key, value in model.encoder.state_dict().items()}
    data = DocumentDataModule(model.chunker, train=pair(), validation=validation, test=test, batch_size=4)
    best, logger = pl.callbacks.ModelCheckpoint(monitor="val/loss"), pl.loggers.CSVLogger(tmp_path)
    callbacks = [pl.callbacks.EarlyStopping("val/loss"), best, pl.callbacks.LearningRateMonitor()]
    trainer = pl.Trainer(max_epochs=3, callbacks=callbacks, logger=logger, log_every_n_steps=5, **QUIET)
    trainer.fit(model, datamodule=data)
    assert any(not torch.equal(value, before[key]) for key, value in model.encoder.state_dict().items())
    curves = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    assert curves["val/macro_f1"].count() == 3 and curves["train/loss"].count() > 3

    loaded = kind.load_from_checkpoint(best.best_model_path)
    assert trainer.validate(loaded, data, verbose=False)[0]["val/loss"] == pytest.approx(curves["val/loss"].min())
    (scores,), table = trainer.test(loaded, data, verbose=False), torch.cat(trainer.predict(loaded, data)).numpy()
    assert scores["test/macro_f1"] == pytest.approx(
        f1_score(test[1], np.take(CLASSES, table.argmax(1)), average="macro")
    )
    assert scores["test/loss"] == pytest.approx(log_loss(test[1], table), abs=1e-4) and scores["test/macro_f1"] > 0.8
    loaded.save(tmp_path / "model")
    saved = Classifier.load(tmp_path / "model", device="cpu").predict(test[0])
    np.testing.assert_allclose(tiny.probabilities(saved), table, atol=1e-5)


def test_several_labels_and_the_trainers_defaults(tiny_encoder, tmp_path):
    model = methods.Truncation.from_pretrained(tiny_encoder, classes=CLASSES, multilabel=True)
    texts, labels = pair("multilabel", count=24, seed=1)
    data = DocumentDataModule(model.chunker, pair("multilabel"), (texts, labels), predict=pd.Series(texts))
    trainer = pl.Trainer(max_epochs=2, default_root_dir=tmp_path, accelerator="cpu", precision="bf16-mixed")
    trainer.fit(model, data)
    logged = trainer.callback_metrics["val/macro_f1"].item()
    truth, table = MultiLabelBinarizer().fit_transform(labels), torch.cat(trainer.predict(model, data))
    assert logged == pytest.approx(f1_score(truth, table > 0.5, average="macro"))


def test_a_trainer_resumes_and_needs_no_validation(tiny_encoder, tmp_path):
    for epochs in (1, 2):
        model = methods.RoBERT.from_pretrained(tiny_encoder, classes=CLASSES)
        trainer = pl.Trainer(max_epochs=epochs, logger=False, default_root_dir=tmp_path, **QUIET)
        checkpoint = next(tmp_path.glob("checkpoints/*"), None)
        trainer.fit(model, DocumentDataModule(model.chunker, train=pair(count=32)), ckpt_path=checkpoint)
        assert trainer.global_step == 2 * epochs and bool(checkpoint) == (epochs == 2)


def test_mistakes_are_named(tiny_encoder):
    with pytest.raises(LongdocError, match=r"Unknown option method\.parts"):
        methods.Truncation.from_pretrained(tiny_encoder, classes=CLASSES, parts=2)
    chunker = methods.Truncation.from_pretrained(tiny_encoder, classes=CLASSES).chunker
    for train, message in [((["a"], ["sea"]), "not one of the classes"), ((["a", "b"], ["tax"]), "2 texts and 1")]:
        with pytest.raises(LongdocError, match=message):
            DocumentDataModule(chunker, train=train)


def test_callbacks_and_loggers_come_from_the_command_line_and_change_nothing(train):
    folder = train(
        "method=robert",
        "+trainer.logger._target_=pytorch_lightning.loggers.CSVLogger",
        "+trainer.logger.save_dir=${output}/curves",
        "+trainer.callbacks=[{_target_: pytorch_lightning.callbacks.ModelCheckpoint, monitor: val/loss}, "
        "{_target_: pytorch_lightning.callbacks.LearningRateMonitor}]",
    )
    stages = [pd.read_csv(path) for path in folder.glob("curves/*/*/metrics.csv")]
    assert len(stages) == 2 and all({"val/macro_f1", "train/loss"} < set(curves) for curves in stages)
    checkpoint = sorted(folder.rglob("*.ckpt"))[-1]
    assert isinstance(methods.RoBERT.load_from_checkpoint(checkpoint), methods.RoBERT)
    plain = tiny.probabilities(tiny.read_rows(train("method=robert") / "predictions.jsonl"))
    np.testing.assert_allclose(tiny.probabilities(tiny.read_rows(folder / "predictions.jsonl")), plain, atol=1e-3)


def test_a_callback_that_is_none_is_refused(arguments, refusal, tmp_path):
    words = arguments("+trainer.callbacks._target_=collections.Counter", f"output={tmp_path / 'run'}")
    assert "names a Lightning Callback" in refusal("run", *words)


TWO_PROCESSES = """
import sys
import pytorch_lightning as pl
import torch
from longdoc import methods
from longdoc.data import DocumentDataModule
from test_lightning import CLASSES, QUIET, pair

for name in methods.__all__:
    pl.seed_everything(0)
    model = getattr(methods, name).from_pretrained(sys.argv[1], classes=CLASSES, max_tokens=64)
    data = DocumentDataModule(model.chunker, pair(count=61), pair(count=15, seed=1), batch_size=4)
    callbacks = [pl.callbacks.EarlyStopping("val/loss"), pl.callbacks.ModelCheckpoint(name, monitor="val/macro_f1")]
    trainer = pl.Trainer(max_epochs=3, devices=2, strategy="ddp", callbacks=callbacks, logger=False, **QUIET)
    trainer.fit(model, data)
    torch.save([model.state_dict(), trainer.callback_metrics], f"{name}{trainer.global_rank}.pt")
"""


@pytest.mark.slow
def test_a_users_trainer_may_have_two_processes(tiny_encoder, tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(TWO_PROCESSES)
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    subprocess.run([sys.executable, "script.py", tiny_encoder], cwd=tmp_path, check=True, timeout=600)
    for name in methods.__all__:
        (weights, scores), (others, other_scores) = (torch.load(tmp_path / f"{name}{rank}.pt") for rank in (0, 1))
        torch.testing.assert_close(weights, others, rtol=0, atol=0)
        assert scores["val/loss"] == other_scores["val/loss"] and scores["val/macro_f1"] > 0.8
        model = getattr(methods, name).load_from_checkpoint(next((tmp_path / name).glob("*.ckpt")))
        model.load_state_dict(weights)
        data = DocumentDataModule(model.chunker, validation=pair(count=15, seed=1))
        (alone,) = pl.Trainer(logger=False, **QUIET).validate(model, data, verbose=False)
        assert alone["val/loss"] == pytest.approx(scores["val/loss"].item(), abs=1e-5)


def test_the_manuals_examples_run(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = dict(zip(["texts", "labels", "more_texts", "more_labels"], [*pair(), *pair(count=9, seed=1)], strict=True))
    for block in blocks("docs/python.md", "python"):
        exec(block.replace('"minilm"', repr(str(tiny_encoder))), names)
    for name in ("cases", "own"):
        assert Classifier.load(f"runs/{name}").classes == tuple(CLASSES)
