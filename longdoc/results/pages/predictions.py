"""The page of predictions: a summary, and then each document with its evidence, the most doubtful first."""

import json
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, TextIO

import numpy as np

from longdoc.models.calibration import confidence
from longdoc.results import Row, labels_in
from longdoc.results.evaluation import drift_warning
from longdoc.results.pages import environment

_UNSURE = 0.7
_GROUP = 200  # documents; a browser lays out a later group only when it is opened
_MOST_CHARACTERS = 8_000_000  # of whole texts on a page
_CONTEXT, _OPENING = 150, 600  # characters that are shown beside a passage, and of a text that has none
_FIRST = ("wrong", "unreadable", "unfamiliar", "to check", "unsure")  # flags, in the order of the page


class _Document(NamedTuple):
    row: Row
    text: str
    whole: bool  # otherwise what would be folded is left out


@dataclass(frozen=True)
class _Stretch:
    text: str
    folded: bool = False
    start: int = 0
    labels: list[str] = field(default_factory=list)  # that it is evidence for
    pieces: list[tuple[str, float]] = field(default_factory=list)  # of such a text, each with its weight


def write_page(rows: Iterable[tuple[Row, str]], handle: TextIO) -> None:
    counts, predicted, fields, places = Counter[str](), Counter[str](), set[str](), []
    with tempfile.TemporaryFile() as waiting:  # the order depends on every row, and texts would fill the memory
        for row, text in rows:
            flags = _flags(row)
            rank = min((_FIRST.index(flag) for flag in flags if flag in _FIRST), default=len(_FIRST))
            places.append(
                (rank, _confidence(row, "label" if "wrong" in flags else "prediction"), waiting.tell(), len(text))
            )
            waiting.write(json.dumps([row, text]).encode() + b"\n")
            counts.update(flags)
            counts.update(doubtful=rank < len(_FIRST), labelled="label" in row and "problem" not in row)
            predicted.update(labels_in(row["prediction"]))
            fields.update(row)
        places.sort()
        whole = [total <= _MOST_CHARACTERS for total in accumulate(size for *_, size in places)]

        def documents() -> Iterator[_Document]:
            for (*_, offset, _), is_whole in zip(places, whole, strict=True):
                waiting.seek(offset)
                row, text = json.loads(waiting.readline())
                yield _Document(row, text, is_whole)

        templates = environment()
        templates.globals.update(stretches=_stretches, direction=_direction, flags=_flags, group=_GROUP, unsure=_UNSURE)
        page = templates.get_template("predictions.html").generate(
            documents=documents(),
            total=len(places),
            shortened=whole.count(False),
            counts=counts,
            predicted=predicted,
            fields=fields,
            is_review=bool(counts["labelled"]) and "words" not in fields,  # a review's rows come from held-out scores
            warning=drift_warning(counts["unfamiliar"], len(places) - counts["unreadable"]),
        )
        handle.writelines(page)


def _confidence(row: Row, key: str = "prediction") -> float:
    """In the predicted labels, or in the given ones."""
    if "problem" in row:
        return 0.0
    table, chosen = row["probabilities"], labels_in(row[key])
    marks = np.array([[label in chosen for label in table]])
    return confidence(np.array([list(table.values())]), marks, not isinstance(row["prediction"], str))[0]


def _flags(row: Row) -> list[str]:
    if "problem" in row:
        return ["unreadable"]
    found = {
        "wrong": "label" in row and set(labels_in(row["label"])) != set(labels_in(row["prediction"])),
        "unfamiliar": row.get("unfamiliar"),
        "accepted": row.get("accepted"),
        "to check": row.get("accepted") is False,
        "unsure": "accepted" not in row and _confidence(row) < _UNSURE,
    }
    return [flag for flag, applies in found.items() if applies]


def _stretches(document: _Document) -> Iterator[_Stretch]:
    """The whole text in order. Passages that overlap are marked in turn, each as far as it adds to the last."""
    text, evidence = document.text, document.row.get("evidence", ())
    weights = sorted((w["start"], w["end"], w["weight"]) for one in evidence for w in one.get("telling_words", ()))
    position = 0
    for start in sorted({passage["start"] for passage in evidence}):
        own = [passage for passage in evidence if passage["start"] == start]
        yield from _folded(text[position:start], _CONTEXT if position else 0, _CONTEXT)
        first, position = max(start, position), max(position, *(passage["end"] for passage in own))
        pieces, done = [], first
        for left, right, weight in weights:
            if done <= left < position:
                pieces += [(text[done:left], 0.0), (text[left : (done := min(right, position))], weight)]
        pieces.append((text[done:position], 0.0))
        yield _Stretch(text[first:position], False, start, [passage["label"] for passage in own], pieces)
    yield from _folded(text[position:], _CONTEXT if evidence else _OPENING, 0)


def _folded(text: str, head: int, tail: int) -> list[_Stretch]:
    """With only about so many characters in view at each end, so that the evidence needs no scrolling to."""
    if len(text) < head + tail + _CONTEXT:
        return [_Stretch(text)]
    start = text.rfind(" ", head // 2, head) + 1 or head  # a cut within a word would break up Arabic letters
    end = text.find(" ", len(text) - tail, len(text) - tail // 2) + 1 or len(text) - tail
    return [_Stretch(text[:start]), _Stretch(text[start:end], folded=True), _Stretch(text[end:])]


def _direction(text: str) -> str:
    """By most of the letters. A browser goes by the first, and an Arabic report may open with a Latin name."""
    kinds = Counter(map(unicodedata.bidirectional, text[:5000:7] if len(text) > 500 else text))
    return "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"
