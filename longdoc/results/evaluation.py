"""Score a saved model on new labelled documents."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from longdoc.data.cleaning import label_key, some
from longdoc.data.copies import seen_in_training
from longdoc.data.corpus import Document, Task
from longdoc.errors import LongdocError
from longdoc.progress import progress
from longdoc.results import Row, labels_in, metrics

logger = logging.getLogger(__name__)

_COMPARED_AT_ONCE = 1000
_USUALLY_UNFAMILIAR = 0.05


class Scored(NamedTuple):
    rows: list[Row]
    seen: list[bool]  # in training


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


def announced(rows: Iterable[tuple[Row, str]], max_words: int | None, bar: bool = True) -> Iterator[tuple[Row, str]]:
    """Show progress, and at the end say how many documents were cut, unreadable, unfamiliar and accepted."""
    total, cut, capped, problems = 0, 0, False, []
    flags: Counter[str] = Counter()
    for row, text in progress(rows, "Predicting", unit="document") if bar else rows:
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
        logger.info("%s", f"Accepted: {flags['accepted']:,} of {total:,} documents. The others need a person's check.")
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


def evaluate(results: Scored, task: Task, mistakes: int) -> dict[str, Any]:
    """Documents that got no prediction are counted, and not scored."""
    rows, seen = results
    scored = [index for index, row in enumerate(rows) if "problem" not in row]
    problems, rows, unseen = len(rows) - len(scored), [rows[index] for index in scored], ~np.array(seen)[scored]
    if not rows:
        raise LongdocError("No document could be scored: each is empty or cannot be read.")
    task = _with_all_labels(task, rows)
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
        "confusion": metrics.confusion(truth, predicted, task),
        **({"accepted": _accepted(rows, (truth == predicted).all(1), unseen)} if "accepted" in rows[0] else {}),
        "mistake_count": len(wrong),
        "mistakes": [
            {key: rows[index][key] for key in ("id", "label", "prediction")} | {"confidence": float(confidence[index])}
            for index in wrong[: max(mistakes, 0)]
        ],
    }


def compared(first: Scored, second: Scored, task: Task) -> dict[str, Any]:
    """The second model's scores and the first's lead, on the documents that neither was trained on."""
    fair = [at for at, row in enumerate(first.rows) if not ("problem" in row or first.seen[at] or second.seen[at])]
    if not fair:
        raise LongdocError("There is no fair comparison: one model or the other was trained on each document.")
    rows, others = [first.rows[at] for at in fair], [second.rows[at] for at in fair]
    spellings = {label_key(name): name for name in _with_all_labels(task, rows).classes}
    respelt = ([spellings.get(label_key(one), one) for one in labels_in(row["prediction"])] for row in others)
    others = [row | {"prediction": labels} for row, labels in zip(others, respelt, strict=True)]
    task = _with_all_labels(task, [*rows, *others])
    (truth, own), (_, rival) = (metrics.truth_and_predictions(side, task) for side in (rows, others))
    own_right, rival_right = (truth == own).all(1), (truth == rival).all(1)
    return _scores(truth, rival, task) | {
        "difference": asdict(metrics.paired_difference(truth, own, rival, task)),
        "only_model_right": int((own_right & ~rival_right).sum()),
        "only_other_right": int((rival_right & ~own_right).sum()),
    }


def _with_all_labels(task: Task, rows: Sequence[Row]) -> Task:
    found = (label for row in rows for key in ("label", "prediction") for label in labels_in(row[key]))
    return replace(task, classes=tuple(dict.fromkeys([*task.classes, *found])))


def _accepted(rows: Sequence[Row], right: np.ndarray, unseen: np.ndarray) -> dict[str, int]:
    accepted = np.array([row["accepted"] for row in rows]) & unseen
    return {"documents": int(accepted.sum()), "right": int(right[accepted].sum()), "of": int(unseen.sum())}


def _scores(truth: np.ndarray, predicted: np.ndarray, task: Task) -> dict[str, Any]:
    interval = metrics.as_estimate(metrics.macro_f1_interval(truth, predicted, task))
    return {"documents": len(truth), "metrics": metrics.metrics(truth, predicted, task), "interval": interval}
