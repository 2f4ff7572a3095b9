"""Scores of predicted labels. Truth and predictions are boolean [documents, classes]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics.functional import classification

from longdoc.data.corpus import Task, label_matrix, with_no_label
from longdoc.results import NO_LABEL, metric_title

_MEASURES = {"precision": "precision", "recall": "recall", "f1": "f1_score"}


def _columns(labels: np.ndarray, task: Task) -> np.ndarray:
    return with_no_label(labels) if task.multilabel and task.none_class else labels


def measure(truth: np.ndarray, predicted: np.ndarray, task: Task, name: str, average: str | None) -> Any:
    """A single-label macro average skips classes absent from both sides, as scikit-learn's does."""
    sides = [torch.from_numpy(_columns(side, task)).long() for side in (predicted, truth)]
    kind, inputs = ("multilabel", sides) if task.multilabel else ("multiclass", [side.argmax(1) for side in sides])
    function = getattr(classification, f"{kind}_{_MEASURES[name]}")
    return function(*inputs, sides[0].shape[1], average=average).tolist()


def metrics(truth: np.ndarray, predicted: np.ndarray, task: Task) -> dict[str, float]:
    """Accuracy is the share of documents whose labels are all right."""
    averaged = {
        f"{average}_{name}": measure(truth, predicted, task, name, average)
        for average in ("macro", "micro", "weighted")
        for name in _MEASURES
    }
    return {"accuracy": float((truth == predicted).all(1).mean()), **averaged}


def per_class(truth: np.ndarray, predicted: np.ndarray, task: Task) -> dict[str, dict[str, float]]:
    columns = {name: measure(truth, predicted, task, name, None) for name in _MEASURES}
    columns["support"] = _columns(truth, task).sum(0).tolist()
    labels = (*task.classes, NO_LABEL)[: len(columns["support"])]
    return {label: {name: values[row] for name, values in columns.items()} for row, label in enumerate(labels)}


def confusion(truth: np.ndarray, predicted: np.ndarray, task: Task) -> list[list[int]] | None:
    """Rows are the truth."""
    return None if task.multilabel else (truth.T.astype(float) @ predicted).astype(int).tolist()


def majority(train_truth: np.ndarray, documents: int) -> np.ndarray:
    """What always answering the commonest training label would predict."""
    return np.tile(np.arange(train_truth.shape[1]) == train_truth.sum(0).argmax(), (documents, 1))


def format_metrics(columns: dict[str, dict[str, float]]) -> str:
    """A table of percentages, with a column for each set of metrics."""
    lines = [" " * 20 + "".join(f"{title:>16}" for title in columns)]
    for name in next(iter(columns.values())):
        cells = "".join(f"{100 * column[name]:16.1f}" for column in columns.values())
        lines.append(f"{metric_title(name):<20}{cells}")
    return "\n".join(lines)


def truth_and_predictions(rows: Sequence[dict[str, Any]], task: Task) -> tuple[np.ndarray, np.ndarray]:
    """From rows as predictions.jsonl holds them."""
    truth, predicted = (
        label_matrix([row[key] if task.multilabel else [row[key]] for row in rows], task.classes)
        for key in ("label", "prediction")
    )
    return truth, predicted
