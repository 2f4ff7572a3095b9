"""From the rows of any table to documents: which columns count, and what their cells hold."""

import logging
import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from longdoc.data.corpus import Document
from longdoc.data.readers.files import decode
from longdoc.data.readers.options import ReadOptions, as_typed
from longdoc.data.text import checked_text
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ABSENT: Any = object()


class MissingColumn(LongdocError):
    """The table is sound, but lacks a column that the options name."""


@dataclass(frozen=True)
class Record:
    place: str  # for messages, such as "cases.csv, line 7"
    cells: Mapping[str, Any]
    split: str | None = None  # given by the name of the sheet or list that holds the record


@dataclass(frozen=True)
class Entry:
    """A document, with the cells whose meaning depends on the rest of their column."""

    document: Document
    place: str
    label: Any = None
    date: Any = None
    has_own_id: bool = True


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Headers match whatever their case, spacing and invisible marks."""
    visible = "".join(letter for letter in unicodedata.normalize("NFKC", name) if unicodedata.category(letter) != "Cf")
    return " ".join(visible.casefold().split())


def column_keys(options: ReadOptions, *roles: str) -> set[str]:
    """Of all the columns that could serve in these roles, or by default in any."""
    names = (
        name for role in roles or ("text", "label", "id", "group", "date") for name in chain(*options.choices(role))
    )
    return set(map(column_key, names))


def split_named(name: str) -> str | None:
    return SPLIT_NAMES.get(name.strip().casefold())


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


def entries(records: Iterable[Record], name: str, options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    """One for each record. Where there is no id, `name` and the record's position make one."""
    records = iter(records)
    first = list(islice(records, None if labelled else 20))  # a JSON record may leave out a key
    if not first:
        logger.warning(f"{name} has no rows.")
        return
    roles = ("text", "label", "id", "group", "date") if labelled else ("text", "id")
    columns = {role: _chosen(first, options, role, name) for role in roles}
    used = set(map(column_key, chain(*columns.values())))
    columns["id"] = columns["id"] or ["id"]
    columns |= {role: [role] for role in ("split", "answer") if labelled and role not in used}
    turned_down = 0
    for position, record in enumerate(chain(first, records), start=1):
        place = record.place
        row = {role: {one: _cell(record.cells, one, place) for one in names} for role, names in columns.items()}
        if all(cell is _ABSENT for cell in row["text"].values()):
            logger.warning(f"{place} has no {columns['text'][0]!r}, so its text is empty.")
        row = {role: {one: cell for one, cell in cells.items() if cell is not _ABSENT} for role, cells in row.items()}
        value = {role: next(iter(cells.values()), None) for role, cells in row.items()}
        texts = (as_string(part, place) for part in flattened(list(row["text"].values())))
        own_id = as_string(value["id"], place).strip()
        document = Document(
            id=own_id or as_string(f"{name}:{position}", place),
            text=checked_text("\n\n".join(filter(None, texts)), place),
            split=agreed_split(as_string(value.get("split"), place).strip(), record.split, place),
            group=as_string(value.get("group"), place).strip() or None,
        )
        label = row["label"] if len(columns.get("label", ())) > 1 else value.get("label")
        if isinstance(label, list) and ("." in columns["label"][0] or columns["label"] == ["accept"]):
            label = tuple(label)  # an annotator's choices, which are a list even where only one is allowed
        if value.get("answer") in ("reject", "ignore"):  # Prodigy keeps the labels that were turned down
            turned_down += 1
        else:
            yield Entry(document, place, label, value.get("date"), bool(own_id))
    if turned_down:
        logger.warning(f"{name}: left out {turned_down:,} rows whose answer is reject or ignore.")


def flattened(cell: Any) -> list[Any]:
    return [one for item in cell for one in flattened(item)] if isinstance(cell, list | tuple) else [cell]


def _chosen(records: list[Record], options: ReadOptions, role: str, source: str) -> list[str]:
    def is_there(name: str) -> bool:
        return any(_cell(record.cells, name, record.place) is not _ABSENT for record in records)

    chosen = next((names for names in options.choices(role) if all(map(is_there, names))), [])
    if not chosen and (named := getattr(options, role)):
        missing = next(name for name in flattened(named) if not is_there(name))
        found = dict.fromkeys(path for record in records[:20] for path in _paths(record.cells) if path)
        listing = ", ".join(repr(path[:60]) for path in islice(found, 50))
        raise MissingColumn(
            f"{source} has no column {missing!r}. Its columns are: {listing}. "
            f"Name the {role} column with {as_typed(role, 'NAME')}"
            + (f", or several with dataset.{role}=[A,B]." if role in ("text", "label") else ".")
        )
    return chosen


def _paths(value: Any, path: str = "") -> list[str]:
    objects = [item for item in flattened(value) if isinstance(item, Mapping)]
    inner = [found for one in objects for key in one for found in _paths(one[key], f"{path}.{key}")]
    return inner or [path[1:]]


def _cell(value: Any, path: str, place: str) -> Any:
    """What a column's name or a dotted path leads to. A path enters every item of a list, or a numbered one."""
    head, _, rest = path.partition(".")
    if isinstance(value, list):
        if head.isdecimal():
            item = value[int(head)] if int(head) < len(value) else None
            return _cell(item, rest, place) if rest else item
        found = [cell for item in value if (cell := _cell(item, path, place)) is not _ABSENT]
        return flattened(found) if found else _ABSENT
    if not isinstance(value, Mapping):
        return _ABSENT
    keys = [path] if path in value else [key for key in value if column_key(key) == column_key(path)]
    if len(keys) > 1:
        raise LongdocError(f"{place} has several columns that could be {path!r}: {keys}. Rename one.")
    return value[keys[0]] if keys else _cell(_cell(value, head, place), rest, place) if rest else _ABSENT


def agreed_split(written: str | None, given: str | None, place: str) -> str | None:
    split = split_named(written or "")
    if written and not split:
        raise LongdocError(
            f"{place} has the split {written[:60]!r}. Use train, validation or test, or rename the column."
        )
    if split and given and split != given:
        raise LongdocError(f"{place} says {split} in its split column, but lies in the {given} table. Change either.")
    return split or given
