"""Score a saved model on new labelled documents."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from longdoc.data.cleaning import label_key, some
from longdoc.data.copies import seen_in_training
from longdoc.data.corpus import Document, Task
from longdoc.errors import LongdocError
from longdoc.progress import progress
from longdoc.results import Row, metrics

logger = logging.getLogger(__name__)

_COMPARED_AT_ONCE = 1000
_USUALLY_UNFAMILIAR = 0.05


def with_known_labels(documents: Iterable[Document], task: Task) -> Iterator[Document]:
    """Spell each label as the model does. A label that it never learnt stays, and counts as a mistake."""
    spellings = {label_key(name): name for name in task.classes}
    unlabelled = []

    def spelt(label: str) -> str:
        return label if label in task.classes else spellings.setdefault(label_key(label), label)

    for document in documents:
        labels = list(dict.fromkeys(spelt(one.strip()) for one in document.labels or () if one.strip()))
        if len(labels) > 1 and not task.multilabel:
            raise LongdocError(f"Document {document.id} has several labels, and this model predicts one.")
        if document.labels is None or not (labels or task.multilabel):
            unlabelled.append(document.id)
        else:
            yield replace(document, labels=tuple(labels))
    if unlabelled:
        logger.warning("Documents left out because they have no label: %d (%s).", len(unlabelled), some(unlabelled))
    if unknown := [name for name in spellings.values() if name not in task.classes]:
        logger.warning("The model never learnt these labels, so they count as mistakes: %s.", some(unknown))


def announced(rows: Iterable[tuple[Row, str]], max_words: int | None) -> Iterator[tuple[Row, str]]:
    """Show progress, and at the end say how many documents were cut, unreadable, unfamiliar and accepted."""
    total, cut, capped, problems = 0, 0, False, []
    flags: Counter[str] = Counter()
    for row, text in progress(rows, "Predicting", unit="document"):
        total += 1
        flags.update({name: int(row[name]) for name in ("unfamiliar", "accepted") if name in row})
        if "problem" in row:
            problems.append(repr(row["id"]))
        elif row["read"] < 1:
            cut, capped = cut + 1, capped or row["words"] > (max_words or math.inf)
        yield row, text
    if not total:
        raise LongdocError("The input holds no documents.")
    if cut:
        cause = f" The scale that it was trained at reads a document's first {max_words:,} words." if capped else ""
        logger.warning("The model read only a part of %d of %d documents: see `read` in each row.%s", cut, total, cause)
    if problems:
        message = "%d of %d documents are empty or cannot be read, and have no prediction: %s. `problem` says why."
        logger.warning(message, len(problems), total, some(problems))
    if "accepted" in flags:
        logger.info("Accepted: %d of %d documents. The others need a person's check.", flags["accepted"], total)
    if warning := drift_warning(flags["unfamiliar"], total - len(problems)):
        logger.warning("%s", warning)


def drift_warning(unfamiliar: int, total: int) -> str | None:
    """Where the unfamiliar documents are too many for chance."""
    if (
        unfamiliar <= 1.5 * _USUALLY_UNFAMILIAR * total
        or special.bdtrc(unfamiliar - 1, total, _USUALLY_UNFAMILIAR) > 0.01
    ):
        return None
    return (
        f"{unfamiliar:,} of {total:,} documents are unlike the training documents, where up to "
        f"{_USUALLY_UNFAMILIAR:.0%} is usual. The model's scores and any promised accuracy do not hold for such input, "
        "even for the rows that are not flagged. Label some of it, and check with `longdoc evaluate`."
    )


def with_seen(rows: Iterable[tuple[Row, str]], signatures: np.ndarray | None) -> Iterator[tuple[Row, str, bool]]:
    """Each row and text, and whether the model was trained on that document or a near-copy of it."""
    rows = iter(rows)
    while batch := list(islice(rows, _COMPARED_AT_ONCE)):
        texts = [text for _, text in batch]
        seen = [False] * len(batch) if signatures is None else seen_in_training(texts, signatures).tolist()
        yield from ((*pair, one) for pair, one in zip(batch, seen, strict=True))


def evaluate(rows: Sequence[Row], seen: Sequence[bool], task: Task, mistakes: int) -> dict[str, Any]:
    """Documents that got no prediction are counted, and not scored."""
    scored = [index for index, row in enumerate(rows) if "problem" not in row]
    problems, rows, unseen = len(rows) - len(scored), [rows[index] for index in scored], ~np.array(seen)[scored]
    if not rows:
        raise LongdocError("No document could be scored: each is empty or cannot be read.")
    found = (label for row in rows for label in (row["label"] if task.multilabel else [row["label"]]))
    task = replace(task, classes=tuple(dict.fromkeys([*task.classes, *found])))
    truth, predicted = metrics.truth_and_predictions(rows, task)
    probabilities = np.array([[row["probabilities"].get(name, 0.0) for name in task.classes] for row in rows])
    # How sure the model was of a label that it wrongly gave or, with several labels, wrongly withheld.
    sureness = np.where(predicted, probabilities, 1 - probabilities if task.multilabel else 0)
    confidence = (sureness * (truth != predicted)).max(1)
    wrong = sorted(np.flatnonzero((truth != predicted).any(1)).tolist(), key=lambda index: -confidence[index])
    overall = _scores(truth, predicted, task)
    return {
        "unseen": overall
        if unseen.all()
        else _scores(truth[unseen], predicted[unseen], task)
        if unseen.any()
        else None,
        "seen_in_training": int((~unseen).sum()),
        "problems": problems,
        **overall,
        "majority": metrics.metrics(truth, metrics.majority(truth, len(rows)), task),
        "per_class": metrics.per_class(truth, predicted, task),
        "mistake_count": len(wrong),
        "mistakes": [
            {key: rows[index][key] for key in ("id", "label", "prediction")} | {"confidence": float(confidence[index])}
            for index in wrong[: max(mistakes, 0)]
        ],
    }


def _scores(truth: np.ndarray, predicted: np.ndarray, task: Task) -> dict[str, Any]:
    interval = metrics.as_estimate(metrics.macro_f1_interval(truth, predicted, task))
    return {"documents": len(truth), "metrics": metrics.metrics(truth, predicted, task), "interval": interval}


def format_evaluation(result: dict[str, Any]) -> str:
    lines, seen, total = [], result["seen_in_training"], result["documents"]
    parts = {"unseen documents": result["unseen"], "all, seen ones included": result} if seen else {"model": result}
    if seen == total:
        lines.append("The model was trained on all of these documents, or on near-copies, so there is no fair score.")
    elif seen:
        lines.append(f"The model was trained on {seen:,} of these documents, or on near-copies. Go by the first row.")
    table = {
        title: part["metrics"] | part["interval"] | {"documents": part["documents"]}
        for title, part in parts.items()
        if part
    }
    heading = " The most confident mistakes:" if result["mistakes"] else ""
    lines += [
        metrics.format_scores(table | {"majority class": result["majority"]}),
        f"\n{result['mistake_count']:,} of {total:,} documents are wrong.{heading}",
    ]
    # As repr, so that no control character of a user's file reaches the terminal.
    lines += [
        f"  {one['confidence']:6.1%}  {one['id']!r}: predicted {one['prediction']!r}, labelled {one['label']!r}"
        for one in result["mistakes"]
    ]
    return "\n".join(lines)
