"""Texts and labels as Python programs hold them: in lists, arrays, Series and data frames."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import regex

from longdoc.data.corpus import label_matrix
from longdoc.data.text import checked_text
from longdoc.data.words import INVISIBLE
from longdoc.errors import LongdocError

_BLANK = regex.compile(rf"[\s\p{{Cc}}{INVISIBLE}]*+")


def texts_in(given: Any, columns: str | Sequence[str] = "text") -> list[str]:
    """A data frame gives its `columns`, or its only one. An empty cell of a frame or a Series is an empty text."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise LongdocError("Give a list of texts, a Series or a data frame. For one text, give [text].")
    if hasattr(given, "columns"):
        return _texts_of_frame(given, [columns] if isinstance(columns, str) else list(columns))
    if hasattr(given, "isna"):
        given = ["" if missing else text for text, missing in zip(given, given.isna(), strict=True)]
    elif getattr(given, "ndim", 1) == 2 and given.shape[1] == 1:  # type: ignore[attr-defined]
        given = np.asarray(given)[:, 0]
    return [text_of(text, f"Document {position}") for position, text in enumerate(given)]


def text_of(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise LongdocError(f"{name} is a {type(value).__name__}, not a text.")
    return checked_text(str(value), name)


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def _texts_of_frame(frame: Any, names: list[str]) -> list[str]:
    if len(frame.columns) == 1:
        names = list(frame.columns)
    if any(name not in frame.columns for name in names):
        raise LongdocError(
            f"The data frame has no column {' and '.join(names)}. Give the column that holds the texts, one of "
            f"{', '.join(map(str, frame.columns))}."
        )
    return ["\n\n".join(filter(None, cells)) for cells in zip(*(texts_in(frame[name]) for name in names), strict=True)]


def label_name(label: Any) -> str:
    """As a table would spell it: 1.0 is 1."""
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


@dataclass(frozen=True)
class Labels:
    """The labels of some documents, and the form that they came in."""

    classes: np.ndarray  # in the user's own type
    targets: np.ndarray  # [documents, classes], true where the document has the class
    form: str  # "single", "lists" or "matrix"

    @classmethod
    def of(cls, given: Any, classes: Sequence[Any] | None = None) -> Self:
        """One label for each document, a list of them, or a 0/1 matrix. Without `classes`, those that occur."""
        columns = list(getattr(given, "columns", ()))
        cells = np.asarray(given.toarray() if hasattr(given, "toarray") else given, dtype=object)
        if cells.ndim == 0 or not len(cells):
            raise LongdocError("Give one label, or a list of labels, for each document.")
        if cells.ndim == 2 and cells.shape[1] > 1 and all(cell in (0, 1) for cell in cells.flat):
            names = np.asarray(classes if classes is not None else columns or range(cells.shape[1]))
            if len(names) != cells.shape[1]:
                raise LongdocError(f"The matrix of labels has {cells.shape[1]} columns, for {len(names)} classes.")
            return cls(names, cells.astype(bool), "matrix")
        if cells.ndim == 2 and cells.shape[1] == 1 and hasattr(given, "shape"):  # a column of a frame
            cells = cells[:, 0]
        listed = [isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in cells]
        rows = [list(cell) if is_list else [cell] for cell, is_list in zip(cells, listed, strict=True)]
        for position, row in enumerate(rows):
            if not all(isinstance(label, str | Real | np.bool_) and label == label for label in row):
                raise LongdocError(f"Document {position} has no usable label: {cells[position]!r}.")
        names = np.asarray(classes) if classes is not None else _sorted_classes(rows)
        try:
            targets = label_matrix([map(label_name, row) for row in rows], [label_name(name) for name in names])
        except KeyError as error:
            raise LongdocError(f"The label {error} is not one of the classes {names.tolist()}.") from None
        return cls(names, targets, "lists" if any(listed) else "single")


def _sorted_classes(rows: list[list[Any]]) -> np.ndarray:
    found = {label for row in rows for label in row}
    if len({isinstance(label, str) for label in found}) > 1:
        raise LongdocError("The labels mix text and numbers. Give them one type.")
    return np.array(sorted(found))
