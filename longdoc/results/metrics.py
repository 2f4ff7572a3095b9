"""Scores of predicted labels. Truth and predictions are boolean [documents, classes]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tabulate import tabulate

from longdoc.data.corpus import Task, label_matrix, with_no_label
from longdoc.results import NO_LABEL, Row, labels_in, statistics

_LEVEL = 0.05
_MANY_DOCUMENTS = 10_000  # past this an interval is narrow, and a tenth of the resamples will do


def scored_columns(labels: np.ndarray, task: Task) -> np.ndarray:
    return with_no_label(labels) if task.multilabel and task.none_class else labels


def macro_f1(truth: np.ndarray, predicted: np.ndarray, task: Task) -> float:
    """A single-label average skips classes absent from both sides, as scikit-learn's does."""
    sides = scored_columns(truth, task), scored_columns(predicted, task)
    return float(statistics.macro_f1(*sides, np.ones((len(truth), 1)), count_absent=task.multilabel)[0])


def macro_f1_interval(truth: np.ndarray, predicted: np.ndarray, task: Task) -> statistics.Interval:
    """A 95% interval, for the luck of which documents were scored."""
    resamples = statistics.RESAMPLES // (10 if len(truth) > _MANY_DOCUMENTS else 1)
    truth, predicted = scored_columns(truth, task), scored_columns(predicted, task)
    (scores,) = statistics.bootstrap(truth, [[predicted]], count_absent=task.multilabel, resamples=resamples)
    return statistics.mean_interval(scores, _LEVEL)


def paired_difference(truth: np.ndarray, first: np.ndarray, second: np.ndarray, task: Task) -> statistics.Interval:
    """The first predictions' macro F1 less the second's, with a 95% interval from the same resamples of both."""
    truth, first, second = (scored_columns(one, task) for one in (truth, first, second))
    scores = statistics.bootstrap(truth, [[first], [second]], count_absent=task.multilabel)
    return statistics.difference_interval(scores[0], scores[1], _LEVEL, comparisons=1, candidates=1)


def _measures(hits: Any, guesses: Any, support: Any) -> dict[str, Any]:
    return {
        "precision": hits / np.maximum(guesses, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(guesses + support, 1),
    }


def _counts(truth: np.ndarray, predicted: np.ndarray, task: Task) -> np.ndarray:
    """For each class: the right predictions, all predictions, and the true documents."""
    truth, predicted = scored_columns(truth, task), scored_columns(predicted, task)
    return np.array([(truth & predicted).sum(0), predicted.sum(0), truth.sum(0)])


def metrics(truth: np.ndarray, predicted: np.ndarray, task: Task) -> dict[str, float]:
    """Accuracy is the share of documents whose labels are all right."""
    counts = _counts(truth, predicted, task)
    by_class, counted = _measures(*counts), counts.any(0) | task.multilabel
    averages = {
        "macro": {name: values[counted].mean() for name, values in by_class.items()},
        "micro": _measures(*counts.sum(1)),
        "weighted": {name: values @ counts[2] / max(counts[2].sum(), 1) for name, values in by_class.items()},
    }
    averaged = {f"{kind}_{name}": float(value) for kind, one in averages.items() for name, value in one.items()}
    return {"accuracy": float((truth == predicted).all(1).mean()), **averaged}


def per_class(truth: np.ndarray, predicted: np.ndarray, task: Task) -> dict[str, dict[str, float]]:
    counts = _counts(truth, predicted, task)
    columns = {name: values.tolist() for name, values in (_measures(*counts) | {"support": counts[2]}).items()}
    labels = (*task.classes, NO_LABEL)[: counts.shape[1]]
    return {label: {name: values[row] for name, values in columns.items()} for row, label in enumerate(labels)}


def confusion(truth: np.ndarray, predicted: np.ndarray, task: Task) -> list[list[int]] | None:
    """Rows are the truth."""
    return None if task.multilabel else (truth.T.astype(np.float32) @ predicted).astype(int).tolist()


def majority(train_truth: np.ndarray, documents: int) -> np.ndarray:
    """What always answering the commonest training label would predict."""
    return np.tile(np.arange(train_truth.shape[1]) == train_truth.sum(0).argmax(), (documents, 1))


def truth_and_predictions(rows: Sequence[Row], task: Task) -> tuple[np.ndarray, np.ndarray]:
    """From rows as predictions.jsonl holds them. A row with no prediction has none of the classes."""
    truth, predicted = (
        label_matrix([labels_in(row[key]) for row in rows], task.classes) for key in ("label", "prediction")
    )
    return truth, predicted


def as_estimate(interval: statistics.Interval) -> dict[str, float]:
    return {"macro_f1": interval.estimate, "low": interval.low, "high": interval.high}


def format_scores(rows: dict[str, dict[str, float]]) -> str:
    """A table of percentages. Each row has `macro_f1`, and may have `low`, `high`, `accuracy` and `documents`."""

    def cells(title: str, scores: dict[str, float]) -> list[str]:
        points = {name: f"{100 * value:.1f}" for name, value in scores.items()}
        interval = f"{points['low']} to {points['high']}" if "low" in scores else ""
        documents = f"{scores['documents']:,}" if "documents" in scores else ""
        return [title, points["macro_f1"], interval, points.get("accuracy", ""), documents]

    headers = "", "macro F1", "95% interval", "accuracy", "documents"
    table = [cells(title, scores) for title, scores in rows.items()]
    return tabulate(table, headers, "plain", disable_numparse=True, colalign=["left", *["right"] * 4])
