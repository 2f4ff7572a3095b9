"""What one cell means: a text, a name, labels, a split or a date. `place` names the cell's row in messages."""

import ast
import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from typing import Any

from longdoc.data.readers.decoding import decode
from longdoc.data.readers.options import as_typed
from longdoc.data.text import checked_text
from longdoc.errors import LongdocError

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?""")
_LONGEST_LABEL_CELL = 10_000
_LONGEST_DATE = 60


def as_string(cell: Any, place: str) -> str:
    """A single value as its author would write it: a spreadsheet's 1 is not 1.0."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, Mapping | list | tuple):
        raise LongdocError(f"{place} holds a list or an object where one value is expected: {str(cell)[:60]}")
    if isinstance(cell, bytes):
        cell = decode(cell, place)
    elif isinstance(cell, bool):
        cell = str(cell).lower()
    elif isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return checked_text(str(cell), place)


def as_document_text(cell: Any, place: str) -> str:
    if isinstance(cell, list):
        return checked_text("\n\n".join(as_string(paragraph, place) for paragraph in cell), place)
    return as_string(cell, place)


def as_labels(cell: Any, place: str, multilabel: bool) -> tuple[tuple[str, ...] | None, bool]:
    """The labels, and whether they came as a list."""
    if not isinstance(cell, list):
        label = as_string(cell, place)
        if len(label) > _LONGEST_LABEL_CELL:
            raise LongdocError(f"{place} has a label of {len(label):,} characters. Are text and label swapped?")
        cell = _written_list(label.strip(), place)
        if cell is None:
            return _plain_labels(label, place, multilabel), False
    labels = [as_string(item, place) for item in cell]
    if set(labels) <= {"0", "1", "0.0", "1.0", "true", "false"} and len(set(labels)) < len(labels):
        raise LongdocError(f"{place} has a list of zeros and ones as its labels. List the labels' names instead.")
    return _distinct(labels), True


def _plain_labels(label: str, place: str, multilabel: bool) -> tuple[str, ...] | None:
    if multilabel:
        return _distinct([part.strip() for part in label.split("|")])
    if "|" in label:
        raise LongdocError(
            f"{place} has the label {label[:60]!r}. If | separates several labels, set "
            f"{as_typed('multilabel', 'true')}. If it is part of a name, replace it with another sign."
        )
    return (label,) if label.strip() else None


def _written_list(label: str, place: str) -> list[str] | None:
    """The items of a list that JSON, Python or numpy wrote into a cell as text."""
    if not (label.startswith("[") and label.endswith("]")):
        return None
    unclear = LongdocError(
        f"{place} has the label {label[:60]!r}, which looks like a list. Write several labels as tax|labour and set "
        f"{as_typed('multilabel', 'true')}, or remove the brackets."
    )
    if _LIST_ITEM.sub("", label[1:-1]).strip(", \n"):
        raise unclear
    try:
        return [ast.literal_eval(item) if item[0] in "'\"" else item for item in _LIST_ITEM.findall(label)]
    except (SyntaxError, ValueError):
        raise unclear from None


def _distinct(labels: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label for label in labels if label.strip()))


def split_named(name: str) -> str | None:
    return SPLIT_NAMES.get(name.strip().casefold())


def as_split(cell: Any, place: str) -> str | None:
    name = as_string(cell, place).strip()
    if name and not split_named(name):
        raise LongdocError(f"{place} has the split {name[:60]!r}. Use train, validation or test, or rename the column.")
    return split_named(name)


def as_date(cell: Any, place: str) -> str | None:
    """ISO 8601, in UTC where the cell has a time zone, so that dates sort as text."""
    if not isinstance(cell, date):
        written = as_string(cell, place).strip()
        if not written:
            return None
        cell = _parsed_date(written, place)
    if isinstance(cell, datetime):
        cell = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        cell = cell.date() if cell.time() == time() else cell
    return cell.isoformat()


def _parsed_date(written: str, place: str) -> datetime:
    from dateutil import parser

    fix = "Write dates as year-month-day, such as 2024-01-31."
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), written[:_LONGEST_DATE])  # Arabic digits too
    year_first = re.match(r"(\d{4}|\d{8})(?!\d)", digits)
    if len(written) > _LONGEST_DATE or not (year_first or re.search(r"(?<!\d)\d{4}(?!\d)", digits)):
        raise LongdocError(f"{place} has the date {written[:_LONGEST_DATE]!r}, with no year of four digits. {fix}")
    try:
        month_first, day_first = (
            parser.parse(digits, default=datetime.min, dayfirst=order and not year_first) for order in (False, True)
        )
    except (ValueError, OverflowError):
        raise LongdocError(f"{place} has {written!r} where a date is expected. {fix}") from None
    if month_first != day_first:
        raise LongdocError(f"{place} has the ambiguous date {written!r}: the day or the month may come first. {fix}")
    return month_first
