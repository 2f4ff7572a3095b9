"""One job, from its settings to its run folder."""

import gc
import logging
import platform
import re
import resource
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from longdoc.config.settings import Job
from longdoc.data.corpus import SPLITS, Corpus, Document, label_matrix
from longdoc.data.loading import fold_corpora, load_corpus
from longdoc.data.words import WORDS
from longdoc.inference.classifier import Classifier
from longdoc.inference.model_folder import save_model
from longdoc.results import MODEL_PAGE, Row, metrics
from longdoc.results.pages.model import render_page
from longdoc.results.predictions import write_predictions
from longdoc.results.result import FORMAT, Result
from longdoc.storage import atomic, write_json, write_text
from longdoc.sweeps.run_folder import RunFolder, identity
from longdoc.training import ranks
from longdoc.training.base import TrainingData, Workspace, computed_once
from longdoc.training.fit import Fitted, fit
from longdoc.training.insights import insights
from longdoc.training.placement import Placement
from longdoc.training.tracking import Tracker, track

logger = logging.getLogger(__name__)

_LIBRARIES = ("longdoc", "torch", "transformers", "tokenizers", "pytorch-lightning", "torchmetrics", "scikit-learn")


def corpus_of(job: Job) -> Corpus:
    corpus = load_corpus(job.dataset, **job.scale.model_dump(include=set(SPLITS)))
    if cap := job.scale.max_words:
        texts = {one.id: one.text for split in SPLITS for one in getattr(corpus, split)}.values()
        words = np.array([WORDS.count(text) for text in texts])
        if (over := (words - cap).clip(0)).any():
            corpus.notes.append(
                f"At this scale, the run reads the first {cap:,} words of a document. That cuts {(over > 0).sum():,} "
                f"of {len(words):,} documents, and leaves out {over.sum() / words.sum():.0%} of the words."
            )
    return corpus


def run_job(
    job: Job, corpus: Corpus, shared_stages: Path | None = None, started: float | None = None
) -> dict[str, Any]:
    """Every process of the job calls this, and gets the result. Only the first writes.

    `started` is the `time.perf_counter()` at which the user's wait began, if that was before this call.
    """
    folder, settings, started = RunFolder(job, corpus.fingerprints), identity(job), started or time.perf_counter()
    with ranks.held_by_first(folder.claimed()), ExitStack() as stack:
        if result := ranks.on_first(folder.result):
            logger.info("%s has already finished.", job.output)
            return result
        tracker = Tracker()
        if ranks.rank() == 0:
            where = job.wandb.model_dump(exclude={"log_model"})
            tracker = stack.enter_context(track(settings, folder=job.output, name=job.output.resolve().name, **where))
        workspace = Workspace(folder.scratch, shared_stages or folder.scratch, job.output / "logs", tracker, started)
        fields = _heading(job, corpus, settings) | _train_and_test(job, corpus, workspace)
        record = Result.model_validate(fields)
        if fields["insights"]:
            ranks.on_first(lambda: write_text(job.output / MODEL_PAGE, render_page(record, fields["insights"])))
        result = record.model_dump(mode="json")
        ranks.on_first(lambda: write_json(job.output / "result.json", result))
        tracker.log_result(result)
        if job.wandb.log_model:
            tracker.log_model(job.output / "model")
    return result


def _heading(job: Job, corpus: Corpus, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "method": job.method["name"],
        "fusion": job.fusion["name"] if "fusion" in settings else None,
        "dataset": job.dataset["name"],
        "files": _file_names(job.dataset.get("path")) if job.dataset["name"] == "files" else [],
        "encoder": job.encoder.label if "encoder" in settings else None,
        "scale": job.scale.name,
        "seed": job.seed,
        "published": job.published and job.published.of(job.dataset["name"], job.method["name"]),
        "task": corpus.task,
        "processor": _processor(),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "settings": settings,
    }


def _file_names(paths: Any) -> list[str]:
    return [Path(path).resolve().name for path in (paths if isinstance(paths, list) else [str(paths)])]


def _train_and_test(job: Job, corpus: Corpus, workspace: Workspace) -> dict[str, Any]:
    """Under cross-validation the folds' models are tested, and the model that is kept learns from every fold."""
    task, corpora = corpus.task, fold_corpora(corpus, job.dataset) if job.dataset.get("folds") else []
    folds = [_fold(job, fold, workspace, number, len(corpora)) for number, fold in enumerate(corpora, 1)]
    final = _train(job, corpus, workspace, job.output)
    tests = [fold["test"] for fold in folds] or [_test(job, corpus.test, job.output)]
    by_id = {row["id"]: row for test in tests for row in test["rows"]}
    rows = [by_id[document.id] for document in corpus.test]
    ranks.on_first(
        lambda: write_predictions(((row, "") for row in rows), job.output / "predictions.jsonl", task.classes)
    )

    scores = final["held_out"] | {"test": None, "folds": len(folds) or None}
    if folds:
        validations = [fold["held_out"]["validation"] for fold in folds]
        scores |= {
            "validation": {key: fmean(one[key] for one in validations) for key in validations[0]},
            "intervals": {},
        }
    if rows:
        tested = _scores(*metrics.truth_and_predictions(rows, task), corpus, "test")
        scores |= tested | {"estimate": None, "intervals": scores["intervals"] | tested["intervals"]}
    cost = {
        "train_seconds": sum(one["seconds"] for one in (*folds, final)),
        "train_tokens": sum(stage.get("tokens", 0) for one in (*folds, final) for stage in one["stages"].values()),
        "predict_seconds": sum(test["seconds"] for test in tests),
        "peak_memory_mb": max(ranks.gather(_peak_memory_mb())),
    }
    documents = {split: len(getattr(corpus, split)) for split in SPLITS}
    data = {"fingerprints": corpus.fingerprints, "documents": documents, "notes": corpus.notes, **final["data"]}
    return (
        scores
        | {key: final[key] for key in ("stages", "hardware", "summary", "details", "insights")}
        | {"cost": cost, "data": data}
    )


def _fold(job: Job, fold: Corpus, workspace: Workspace, number: int, count: int) -> dict[str, Any]:
    name = f"fold{number}"
    places = workspace.scratch / name, workspace.shared / name, workspace.logs / name
    own = Workspace(*places, started=workspace.started, fits_left=count - number + 2)

    def train_and_test() -> dict[str, Any]:
        logger.info("Fold %d of %d", number, count)
        ranks.on_first(lambda: shutil.rmtree(own.scratch / "model", ignore_errors=True))
        return _train(job, fold, own, own.scratch) | {"test": _test(job, fold.test, own.scratch)}

    done = computed_once(workspace.scratch / f"{name}.json", train_and_test)["value"]
    ranks.on_first(lambda: shutil.rmtree(own.scratch, ignore_errors=True))
    return done


def _train(job: Job, corpus: Corpus, workspace: Workspace, folder: Path) -> dict[str, Any]:
    """Write a model into `folder`, and return plain facts about it, so that its memory is free for the test."""
    data = TrainingData(corpus.task, corpus.train, corpus.validation, job.scale.max_words)
    tested = () if folder == job.output and job.dataset.get("folds") else corpus.test  # the folds' models were tested
    characters = sum(len(WORDS.first(document.text, job.scale.max_words)) for document in tested)
    fitted = fit(data, job, replace(workspace, test_characters=characters))
    columns = {key: job.dataset[key] for key in ("text", "label", "id") if job.dataset.get(key)}
    ranks.on_first(lambda: save_model(replace(fitted.saved, columns=columns), folder / "model"))
    ranks.on_first(lambda: _save_held_out(fitted, folder / "held_out.npz"))
    training, unread = fitted.training, np.asarray(fitted.training.unread)
    has_page = folder == job.output and (job.method["name"] == "auto" or not corpus.test)
    held_out = _scores(*fitted.held_out, corpus, "validation")
    return {
        "held_out": held_out | {"estimate": None if corpus.test else metrics.as_estimate(fitted.estimate)},
        "data": {
            "held_out": len(fitted.trained.logits),
            "cut_documents": int((unread > 0).sum()),
            "unread_share": float(unread.sum() / sum(len(document.text) for document in data.documents)),
        },
        "seconds": fitted.seconds,
        "stages": training.stages,
        "hardware": training.hardware or _plain_cpu(),
        "summary": fitted.trained.summary,
        "details": fitted.trained.details,
        "insights": insights(fitted) if has_page else None,
    }


def _save_held_out(fitted: Fitted, path: Path) -> None:
    data, trained = fitted.training.data, fitted.trained
    ids = np.array([document.id for document in data.documents])[trained.rows]
    with atomic(path) as draft:
        np.savez_compressed(
            draft, ids=ids, logits=trained.logits.astype(np.float32), targets=data.targets[trained.rows]
        )


def at_scale(job: Job, classifier: Classifier) -> Classifier:
    """It reads as many words of a document as the job's scale did. A saved model reads them all."""
    return Classifier(replace(classifier.saved, max_words=job.scale.max_words))


def _test(job: Job, documents: Sequence[Document], folder: Path) -> dict[str, Any]:
    """The test documents take the path of a user's new ones, through the saved model, but the scale cuts them."""
    if not documents:
        return {"rows": [], "seconds": 0.0}
    gc.collect()  # a Trainer's reference cycles hold the model that was just saved
    device = Placement.of(job).device if "trainer" in identity(job) and "torch" in sys.modules else "cpu"
    classifier = at_scale(job, Classifier.load(folder, device=device, batch_tokens=job.train.batch_tokens))
    started = time.perf_counter()
    rows: list[Row] = ranks.map_batches(lambda some: [row for row, _ in classifier.stream(some)], documents, "Testing")
    return {"rows": rows, "seconds": time.perf_counter() - started}


def _scores(truth: np.ndarray, predicted: np.ndarray, corpus: Corpus, split: str) -> dict[str, Any]:
    task, warnings = corpus.task, []
    guess = metrics.majority(label_matrix([one.labels or () for one in corpus.train], task.classes), len(truth))
    own, majority = metrics.metrics(truth, predicted, task), metrics.metrics(truth, guess, task)
    if len(predicted) > 1 and (predicted == predicted[0]).all():
        warnings.append(f"The model predicts one class only, the same for every {split} document.")
    elif own["macro_f1"] <= majority["macro_f1"]:
        warnings.append("The model is no better than always answering the majority class.")
    return {
        split: own,
        "intervals": {split: metrics.as_estimate(metrics.macro_f1_interval(truth, predicted, task))},
        "majority": majority,
        "warnings": warnings,
        "per_class": metrics.per_class(truth, predicted, task),
        "confusion": metrics.confusion(truth, predicted, task),
    }


def _plain_cpu() -> dict[str, Any]:
    """The hardware of a method that needs no torch."""
    threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
    return {"device": _processor(), "devices": 1, "threads": threads, "precision": "32"}


def _processor() -> str:
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    named = re.search(r"^model name\s*: (.+)", described, flags=re.MULTILINE)
    return named[1] if named else platform.processor() or platform.machine()


def _peak_memory_mb() -> int:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_available() and (allocated := torch.cuda.max_memory_allocated()):
        return allocated >> 20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
