"""Score a saved model on new labelled documents."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from longdoc.data.cleaning import label_key, some
from longdoc.data.corpus import Document, Task
from longdoc.errors import LongdocError
from longdoc.progress import progress
from longdoc.results import Row, metrics

logger = logging.getLogger(__name__)


def with_known_labels(documents: Iterable[Document], task: Task) -> Iterator[Document]:
    """Spell each label as the model does. A label that it never learnt stays, and counts as a mistake."""
    spellings = {label_key(name): name for name in task.classes}
    unlabelled = []
    for document in documents:
        labels = [spellings.setdefault(label_key(one), one.strip()) for one in document.labels or () if one.strip()]
        labels = list(dict.fromkeys(labels))
        if len(labels) > 1 and not task.multilabel:
            raise LongdocError(f"Document {document.id} has several labels, and this model predicts one.")
        if document.labels is None or not (labels or task.multilabel):
            unlabelled.append(document.id)
        else:
            yield replace(document, labels=tuple(labels))
    if unlabelled:
        logger.warning("Documents left out because they have no label: %d (%s).", len(unlabelled), some(unlabelled))
    if unknown := list(spellings.values())[len(task.classes) :]:
        logger.warning("The model never learnt these labels, so they count as mistakes: %s.", some(unknown))


def announced(rows: Iterable[tuple[Row, str]], max_words: int | None) -> Iterator[tuple[Row, str]]:
    """Show progress, and at the end say how many documents were not read whole, or had nothing to read."""
    total = cut = capped = empty = 0
    for row, text in progress(rows, "Predicting", unit="document"):
        total, cut, empty = total + 1, cut + (row["read"] < 1), empty + (not row["words"])
        capped += bool(max_words and row["words"] > max_words)
        yield row, text
    if not total:
        raise LongdocError("The input holds no documents.")
    if cut:
        cause = f" The scale that it was trained at reads a document's first {max_words:,} words." if capped else ""
        logger.warning("The model read only a part of %d of %d documents: see `read` in each row.%s", cut, total, cause)
    if empty:
        logger.warning("%d of %d documents have no text, so their predictions mean nothing.", empty, total)


def evaluate(rows: Sequence[Row], task: Task, mistakes: int) -> dict[str, Any]:
    found = (label for row in rows for label in (row["label"] if task.multilabel else [row["label"]]))
    task = replace(task, classes=tuple(dict.fromkeys([*task.classes, *found])))
    truth, predicted = metrics.truth_and_predictions(rows, task)
    probabilities = np.array([[row["probabilities"].get(name, 0.0) for name in task.classes] for row in rows])
    # How sure the model was of a label that it wrongly gave or, with several labels, wrongly withheld.
    sureness = np.where(predicted, probabilities, (1 - probabilities) * task.multilabel)
    confidence = (sureness * (truth != predicted)).max(1)
    wrong = sorted(np.flatnonzero((truth != predicted).any(1)).tolist(), key=lambda index: -confidence[index])
    return {
        "documents": len(rows),
        "metrics": metrics.metrics(truth, predicted, task),
        "majority": metrics.metrics(truth, metrics.majority(truth, len(rows)), task),
        "per_class": metrics.per_class(truth, predicted, task),
        "mistake_count": len(wrong),
        "mistakes": [
            {key: rows[index][key] for key in ("id", "label", "prediction")} | {"confidence": float(confidence[index])}
            for index in wrong[: max(mistakes, 0)]
        ],
    }


def format_evaluation(result: dict[str, Any]) -> str:
    lines = [
        metrics.format_metrics({"model": result["metrics"], "majority class": result["majority"]}),
        f"\n{result['mistake_count']:,} of {result['documents']:,} documents are wrong."
        + " The most confident mistakes:" * bool(result["mistakes"]),
    ]
    # As repr, so that no control character of a user's file reaches the terminal.
    lines += [
        f"  {one['confidence']:6.1%}  {one['id']!r}: predicted {one['prediction']!r}, labelled {one['label']!r}"
        for one in result["mistakes"]
    ]
    return "\n".join(lines)
