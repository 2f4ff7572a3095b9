"""Labels and dates. What a sign, a list of zeros and ones or 04/03/2023 means depends on the whole column."""

import ast
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from dateutil import parser

from longdoc.data.cleaning import label_key, plain_number
from longdoc.data.corpus import Document
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import ABSENT, Entry, as_string, flattened
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_SIGNS = "|;؛；\n,،，、#"
_SIGNS_IN_NAMES = "/ "  # these separate only labels that also stand alone
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "✓"), 1.0) | dict.fromkeys(("false", "no", "n"), 0.0)
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d*)?|[Tt]rue|[Ff]alse""")
_SET_IT = "set dataset.multilabel=true in training"
_WRITE_DATES = "Write dates as year-month-day, such as 2024-01-31."


def labelled_documents(entries: Sequence[Entry], options: ReadOptions) -> list[Document]:
    cells = _with_flags_named([_parsed(entry.label, entry.place) for entry in entries], options.multilabel)
    plain = {cell: entry.place for cell, entry in zip(cells, entries, strict=True) if isinstance(cell, str)}
    parts, documents = _separated(plain, options), []
    listed = any(isinstance(cell, list) or (isinstance(cell, tuple) and len(cell) > 1) for cell in cells)
    for cell, entry, day in zip(cells, entries, _dates(entries) if options.date else [None] * len(cells), strict=True):
        if isinstance(cell, list) and set(cell) <= {"0", "1"} and len(set(cell)) < len(cell):
            raise LongdocError(f"{entry.place} has a list of zeros and ones, unlike other rows. List labels by name.")
        names = parts.get(cell, [cell]) if isinstance(cell, str) else cell or ()
        labels = tuple(dict.fromkeys(plain_number(name) for name in names if name.strip()))
        known = cell is not None and (labels or options.multilabel or (listed and not isinstance(cell, str)))
        documents.append(replace(entry.document, labels=labels if known else None, listed=listed, date=day))
    return _with_rows_joined(documents, entries, options.multilabel or listed)


def _parsed(cell: Any, place: str) -> Any:
    """As a string, or a list, tuple or dict of strings. Programs write the last three into cells as text."""
    if isinstance(cell, dict) and not any(isinstance(one, list) for one in cell.values()):
        return {str(name).strip(): as_string(one, place).strip() for name, one in cell.items()}
    if isinstance(cell, dict | list | tuple | set):
        names = [as_string(one, place) for one in flattened(list(cell.values() if isinstance(cell, dict) else cell))]
        return names if isinstance(cell, list) else tuple(sorted(names) if isinstance(cell, set) else names)
    if len(written := (label := as_string(cell, place)).strip()) > 10_000:
        raise LongdocError(f"{place} has a label of {len(label):,} characters. Are text and label swapped?")
    if not written.startswith(("{'", '{"', "('", '("')) and written[:1] + written[-1:] != "[]":
        return None if cell is ABSENT else label
    with suppress(ValueError, SyntaxError, TypeError):
        if written[0] != "[":
            return _parsed(ast.literal_eval(written), place)
        if not _LIST_ITEM.sub("", written[1:-1]).strip(", \n"):  # NumPy writes no commas
            return [ast.literal_eval(one) if one[0] in "'\"" else one for one in _LIST_ITEM.findall(written)]
    raise LongdocError(f"{place} has {label[:60]!r}, which looks like a list. Write tax|labour, and {_SET_IT}.")


def _with_flags_named(cells: list[Any], multilabel: bool) -> list[Any]:
    """Where each class has a yes or a no, under its name or at its position in a list: the names with a yes."""
    lists = [cell for cell in cells if isinstance(cell, list)]
    if len(set(map(len, lists))) == 1 and len(lists[0]) > 1 and all(_flag(one) in (0, 1) for one in flattened(lists)):
        cells = [{str(i): one for i, one in enumerate(cell)} if isinstance(cell, list) else cell for cell in cells]
    flags = {one: _flag(one) for cell in cells if isinstance(cell, dict) for one in cell.values() if one}

    def named(cell: dict[str, str]) -> Any:
        if None in flags.values():  # they are names, as in the columns first_topic and second_topic
            return tuple(filter(None, cell.values()))
        if not any(flags[one] != -1 if one else multilabel or 0 not in flags.values() for one in cell.values()):
            return None  # -1 hides a test label, and so do blanks where other rows say no
        return tuple(name for name, one in cell.items() if (flags.get(one) or 0) >= 0.5) or []  # all no: multi-label

    return [named(cell) if isinstance(cell, dict) else cell for cell in cells]


def _flag(value: str) -> float | None:
    """How far a cell says yes, from 0 to 1, or -1."""
    with suppress(ValueError):
        return number if 0 <= (number := float(value.replace(",", "."))) <= 1 or number == -1 else None
    return _FLAGS.get(value.casefold())


def _separated(places: Mapping[str, str], options: ReadOptions) -> dict[str, list[str]]:
    """The labels in each cell that holds several, by the sign whose parts turn up most in other cells."""
    known = set(map(label_key, options.classes))
    cells = [cell for cell in places if label_key(cell) not in known]
    signs = "|" if any("|" in cell for cell in cells) else _SIGNS + _SIGNS_IN_NAMES * options.multilabel
    sure, parts = max((_split_at(sign, cells, known) for sign in signs), key=lambda found: (found[0], bool(found[1])))
    if options.multilabel:
        return parts
    if parts and (signs == "|" or 2 * sure > len(parts)):
        cell = next(iter(parts))
        raise LongdocError(
            f"{places[cell]} has the label {cell[:60]!r}, which seems to be the labels {parts[cell][:5]}. "
            f"If a document can have several, {_SET_IT}. If it is one class, write its name with another sign."
        )
    return {}


def _split_at(sign: str, cells: Sequence[str], known: set[str]) -> tuple[int, dict[str, list[str]]]:
    """How many cells consist of labels that are found elsewhere too, and the labels of each cell that has the sign."""
    keys, holders = {*map(label_key, cells), *known}, defaultdict(set)
    for key in keys:
        for part in key.split(sign):
            holders[part.strip()].add(key)
    # "Health, Safety" is one name if it is written as prose, and its parts never occur apart.
    prose = (key for key in keys if f"{sign} " in key and sign != "|")
    whole = {key for key in prose if all(key in one for part in key.split(sign) for one in holders[part.strip()])}
    names, found = known | whole, {}
    for cell in cells:
        pieces, labels = cell.split(sign), list[str]()
        while pieces:
            size = next((size for size in (4, 3, 2) if label_key(sign.join(pieces[:size])) in names), 1)
            labels, pieces = [*labels, sign.join(pieces[:size]).strip()], pieces[size:]
        if len(labels) > 1 and (sign != "#" or all(labels)):  # C# is a name
            found[cell] = list(filter(None, labels))
    elsewhere = (keys | {part for part in holders if len(holders[part]) > 1}) if sign in _SIGNS else keys
    sure = sum(elsewhere.issuperset(map(label_key, labels)) for labels in found.values())
    return (sure, found) if sign in _SIGNS or 2 * sure > len(found) else (0, {})


def _with_rows_joined(documents: list[Document], entries: Sequence[Entry], multilabel: bool) -> list[Document]:
    """Some tables repeat a document, with a row for each of its labels."""
    ids_count = not multilabel or any(len(document.labels or ()) > 1 for document in documents)
    rows = defaultdict(list)
    for row, (document, entry) in enumerate(zip(documents, entries, strict=True)):
        if document.labels and document.text.strip():
            rows[document.text, document.split, entry.has_own_id and ids_count and document.id].append(row)
    repeated = [same for same in rows.values() if same[1:] and len({documents[row].labels for row in same}) > 1]
    if not multilabel:
        if len(repeated) < max(3, len(rows) / 20):  # so few are taken for mistakes in labelling
            return documents
        raise LongdocError(
            f"{entries[repeated[0][1]].place} repeats a text with another label, as {len(repeated):,} texts do. "
            f"If each row gives one of a document's labels, {_SET_IT}. Otherwise give each row an id of its own."
        )
    for same in repeated:
        labels = dict.fromkeys(label for row in same for label in documents[row].labels or ())
        documents[same[0]] = replace(documents[same[0]], labels=tuple(labels))
    if later := {row for same in repeated for row in same[1:]}:
        logger.warning(f"{len(repeated):,} documents have a row for each label. Their rows were joined.")
    return [document for row, document in enumerate(documents) if row not in later]


def _dates(entries: Sequence[Entry]) -> list[str | None]:
    """A date such as 31/01/2024 shows that the day comes first in 04/03/2023 too."""
    cells = [re.sub(r"\d", lambda digit: str(int(digit[0])), as_string(one.date, one.place)[:60]) for one in entries]
    found = [re.search(r"(?<![\d:./-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{4}", cell) for cell in cells]
    pairs = [(int(numbers[1]), int(numbers[2])) if numbers else (0, 0) for numbers in found]
    day_first, month_first = (any(pair[side] > 12 for pair in pairs) for side in (0, 1))
    for entry, (first, second) in zip(entries, pairs, strict=True):
        if day_first == month_first and first != second and max(first, second) <= 12:
            raise LongdocError(f"{entry.place} has the ambiguous date {entry.date!r}. {_WRITE_DATES}")
    rows = zip(cells, found, entries, strict=True)
    return [_iso(cell, day_first and bool(numbers), one.place) if cell.strip() else None for cell, numbers, one in rows]


def _iso(cell: str, day_first: bool, place: str) -> str:
    if not re.search(r"^\s*\d{8}(?!\d)|(?<!\d)\d{4}(?!\d)", cell):
        raise LongdocError(f"{place} has the date {cell!r}, with no year of four digits. {_WRITE_DATES}")
    try:
        moment = parser.parse(cell, default=datetime.min, dayfirst=day_first)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except ValueError, OverflowError:
        raise LongdocError(f"{place} has {cell!r} where a date is expected. {_WRITE_DATES}") from None
    return moment.isoformat().removesuffix("T00:00:00")
