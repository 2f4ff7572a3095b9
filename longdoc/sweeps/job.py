"""One job, from its settings to its run folder."""

import logging
import platform
import resource
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from longdoc.config.settings import Job
from longdoc.data.corpus import SPLITS, Corpus, label_matrix
from longdoc.data.loading import load_corpus
from longdoc.data.text import word_starts
from longdoc.errors import LongdocError
from longdoc.inference.classifier import Classifier
from longdoc.inference.model_folder import SavedModel, save_model
from longdoc.methods.base import configured_method
from longdoc.methods.neural import EncoderMethod
from longdoc.results import RESULT_FORMAT, metrics
from longdoc.results.predictions import write_predictions
from longdoc.storage import write_json
from longdoc.sweeps.run_folder import RunFolder, identity
from longdoc.training import ranks
from longdoc.training.estimate import announce_cpu_time
from longdoc.training.placement import Placement
from longdoc.training.stages import StageRunner
from longdoc.training.tracking import Tracker, track

logger = logging.getLogger(__name__)

_LIBRARIES = ("longdoc", "torch", "transformers", "tokenizers", "pytorch-lightning", "torchmetrics", "scikit-learn")


def corpus_of(job: Job) -> Corpus:
    corpus = load_corpus(job.dataset, **job.scale.model_dump(include=set(SPLITS)))
    if cap := job.scale.max_words:
        words = np.array([len(word_starts(one.text)) for split in SPLITS for one in getattr(corpus, split)])
        if (over := (words - cap).clip(0)).any():
            corpus.notes.append(
                f"This scale reads the first {cap:,} words of a document. That cuts {(over > 0).sum():,} of "
                f"{len(words):,} documents, and leaves out {over.sum() / words.sum():.0%} of the words."
            )
    return corpus


def run_job(job: Job, corpus: Corpus, shared_stages: Path | None = None) -> dict[str, Any]:
    """Every process of the job calls this, and gets the result. Only the first writes."""
    folder, settings = RunFolder(job, corpus.fingerprints), identity(job)
    with ranks.held_by_first(folder.claimed()), ExitStack() as stack:
        if result := ranks.on_first(folder.result):
            logger.info("%s has already finished.", job.output)
            return result
        placement = Placement.of(job)
        torch.manual_seed(job.seed)
        method = configured_method(job).create(job, corpus.task)
        method.run_on(placement.device, placement.precision, job.train.batch_tokens)
        if isinstance(method, EncoderMethod) and placement.device.type == "cpu":
            announce_cpu_time(job, corpus, method, ranks.count())

        tracker = Tracker()
        if ranks.rank() == 0:
            where = job.wandb.model_dump(exclude={"log_model"})
            tracker = stack.enter_context(track(settings, folder=job.output, name=job.output.resolve().name, **where))
        runner = StageRunner(job, corpus, method, placement, tracker, folder.scratch, shared_stages or folder.scratch)
        try:
            result = _heading(job, settings) | _train_and_test(runner) | {"settings": settings}
        except torch.OutOfMemoryError as error:
            raise LongdocError("The GPU ran out of memory. Lower train.batch_tokens or method.max_tokens.") from error
        ranks.on_first(lambda: write_json(job.output / "result.json", result))
        tracker.log_result(result)
        if job.wandb.log_model:
            tracker.log_model(job.output / "model")
    return result


def _heading(job: Job, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "format": RESULT_FORMAT,
        "method": job.method["name"],
        "fusion": job.fusion["name"] if "fusion" in settings else None,
        "dataset": job.dataset["name"],
        "encoder": job.encoder.label if "encoder" in settings else None,
        "scale": job.scale.name,
        "seed": job.seed,
        "published": job.published and job.published.of(job.dataset["name"], job.method["name"]),
    }


def _train_and_test(runner: StageRunner) -> dict[str, Any]:
    job, corpus, task, placement = runner.job, runner.corpus, runner.corpus.task, runner.placement
    started = time.perf_counter()
    decision, *validation = runner.decide(runner.method.fit(runner))
    train_seconds = time.perf_counter() - started + runner.seconds_saved
    saved = SavedModel(runner.method, decision, job.scale.max_words, placement.precision)
    ranks.on_first(lambda: save_model(saved, job.output / "model"))

    # The test documents take the path of a user's new ones, through the saved model.
    runner.method.to("meta")  # frees its weights
    classifier = Classifier.load(job.output, device=placement.device, batch_tokens=job.train.batch_tokens)
    started = time.perf_counter()
    rows = runner.map(lambda some: [row for row, _ in classifier.stream(some)], corpus.test, "Testing")
    predict_seconds = time.perf_counter() - started
    ranks.on_first(
        lambda: write_predictions(((row, "") for row in rows), job.output / "predictions.jsonl", task.classes)
    )

    truth, predicted = metrics.truth_and_predictions(rows, task)
    majority = metrics.majority(label_matrix([one.labels or () for one in corpus.train], task.classes), len(rows))
    scores = {
        "validation": metrics.metrics(validation[0], validation[1], task),
        "test": metrics.metrics(truth, predicted, task),
        "majority": metrics.metrics(truth, majority, task),
    }
    return scores | {
        "cost": {
            "train_seconds": train_seconds,
            "train_tokens": sum(record["tokens"] for record in runner.records.values()),
            "predict_seconds": predict_seconds,
            "peak_memory_mb": max(ranks.gather(_peak_memory_mb(placement.device))),
        },
        "warnings": _warnings(predicted, scores),
        "per_class": metrics.per_class(truth, predicted, task),
        "confusion": metrics.confusion(truth, predicted, task),
        "task": asdict(task),
        "data": {
            "fingerprints": corpus.fingerprints,
            "documents": {split: len(getattr(corpus, split)) for split in SPLITS},
            "notes": corpus.notes,
            **runner.unread,
        },
        "stages": runner.records,
        "hardware": placement.describe(ranks.count()),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }


def _warnings(predicted: np.ndarray, scores: dict[str, dict[str, float]]) -> list[str]:
    advice = "Try another train.lr, more epochs or documents, or train.class_weights=balanced."
    if len(predicted) > 1 and (predicted == predicted[0]).all():
        return [f"The model predicts one class only, the same for every test document. {advice}"]
    if scores["test"]["macro_f1"] <= scores["majority"]["macro_f1"]:
        return [f"The model is no better than always answering the majority class. {advice}"]
    return []


def _peak_memory_mb(device: torch.device) -> int:
    if device.type == "cuda" and (allocated := torch.cuda.max_memory_allocated(device)):
        return allocated >> 20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def format_result(result: dict[str, Any], folder: Path) -> str:
    cost = result["cost"]
    table = {"validation": result["validation"], "test": result["test"], "majority class": result["majority"]}
    return "\n".join(
        [
            metrics.format_metrics(table),
            f"Trained in {cost['train_seconds']:,.0f} s on {cost['train_tokens']:,} tokens, "
            f"tested in {cost['predict_seconds']:,.1f} s, with at most {cost['peak_memory_mb']:,} MB.",
            *(f"Warning: {warning}" for warning in result["warnings"]),
            f"Run folder: {folder}",
        ]
    )
