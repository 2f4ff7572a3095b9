"""From the rows of any table to documents: which columns count, and what their cells hold."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from longdoc.data.corpus import Document
from longdoc.data.readers.files import decode
from longdoc.data.readers.options import ROLES, ReadOptions, as_typed, column_key
from longdoc.data.text import checked_text
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

Record = tuple[str, dict[str, Any], str | None]  # its place for messages, its cells, and the split of its sheet or list

ABSENT: Any = object()
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


class MissingColumn(LongdocError):
    """The table is sound, but lacks a column that the options name."""


class Entry(NamedTuple):
    """A document, with the cells whose meaning depends on the rest of their column."""

    document: Document
    place: str
    label: Any = ABSENT
    date: Any = None
    has_own_id: bool = True


def split_named(name: str) -> str | None:
    return SPLIT_NAMES.get(name.strip().casefold())


def flattened(cell: Any) -> list[Any]:
    return [one for item in cell for one in flattened(item)] if isinstance(cell, list | tuple) else [cell]


def as_string(cell: Any, place: str) -> str:
    """A single value as its author would write it: a spreadsheet's 1 is not 1.0."""
    if isinstance(cell, str | bytes):
        return checked_text(cell if isinstance(cell, str) else decode(cell, place), place)
    if cell is None or cell is ABSENT or cell != cell:  # NaN is unequal to itself
        return ""
    if isinstance(cell, dict | list | tuple):
        raise LongdocError(f"{place} holds a list or an object where one value is expected: {str(cell)[:60]}")
    return str(cell).lower().removesuffix(".0") if isinstance(cell, bool | float) else str(cell)


def entries(records: Iterable[Record], name: str, options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    """One for each record. Where there is no id, `name` and the record's position make one."""
    records = iter(records)
    if not (first := list(islice(records, None if labelled else 20))):  # a JSON record may leave out a key
        logger.warning(f"{name} has no rows.")
        return
    shapes = [*first[:20], *{tuple(record[1]): record for record in first}.values()]
    columns = {role: _chosen(shapes, options, role, name) for role in (ROLES if labelled else ("text", "id"))}
    used = {column_key(one) for names in columns.values() for one in names}
    plain = [role for role in ("split", "answer") if labelled and role not in used and _is_there(role, shapes)]
    paths = {"id": "id"} | {role: role for role in plain} | {role: one[0] for role, one in columns.items() if one}
    labels, turned_down = columns.get("label", []), 0
    for position, (place, cells, split) in enumerate(chain(first, records), start=1):
        row = {role: _cell(cells, path, place) for role, path in paths.items()}
        if row.get("answer") in ("reject", "ignore"):  # Prodigy keeps the labels that were turned down
            turned_down += 1
            continue
        parts = flattened([row["text"], *(_cell(cells, path, place) for path in columns["text"][1:])])
        text = "\n\n".join(filter(None, [as_string(part, place) for part in parts]))
        own_id, written, group = [as_string(row.get(role), place).strip() for role in ("id", "split", "group")]
        label = {path: _cell(cells, path, place) for path in labels} if labels[1:] else row.get("label")
        if isinstance(label, list) and ("." in labels[0] or labels == ["accept"]):
            label = tuple(label)  # an annotator's choices, which are a list even where only one is allowed
        split = agreed_split(written, split, place)
        document = Document(own_id or f"{name}:{position}", checked_text(text, place), None, split, group or None)
        yield Entry(document, place, label, row.get("date"), bool(own_id))
    if turned_down:
        logger.warning(f"{name}: left out {turned_down:,} rows whose answer is reject or ignore.")


def agreed_split(written: str | None, given: str | None, place: str) -> str | None:
    split = split_named(written) if written else given
    if written and not split:
        raise LongdocError(f"{place} has the split {written[:30]!r}. Use train, validation or test, or rename it.")
    if given and split != given:
        raise LongdocError(f"{place} says {split} in its split column, but lies in the {given} table. Change either.")
    return split


def _is_there(path: str, records: list[Record]) -> bool:
    return any(_cell(cells, path, place) is not ABSENT for place, cells, _ in records)


def _chosen(records: list[Record], options: ReadOptions, role: str, source: str) -> list[str]:
    chosen = next((paths for paths in options.choices(role) if all(_is_there(one, records) for one in paths)), [])
    if chosen or not (named := getattr(options, role)):
        return chosen
    missing = next(path for path in flattened(named) if not _is_there(path, records))
    found = dict.fromkeys(repr(path[:60]) for _, cells, _ in records for path in _paths(cells) if path)
    raise MissingColumn(
        f"{source} has no column {missing!r}. Its columns are: {', '.join(islice(found, 50))}. Name the {role} column "
        f"with {as_typed(role, 'NAME')}{f', or several with dataset.{role}=[A,B]' * (role in ('text', 'label'))}."
    )


def _paths(value: Any, path: str = "") -> list[str]:
    objects = [item for item in flattened(value) if isinstance(item, dict)]
    return [found for one in objects for key in one for found in _paths(one[key], f"{path}.{key}")] or [path[1:]]


def _cell(value: Any, path: str, place: str) -> Any:
    """What a column's name or a dotted path leads to. A path enters every item of a list, or a numbered one."""
    head, _, rest = path.partition(".")
    if isinstance(value, list) and head.isdecimal():
        value = {head: value[int(head)]} if int(head) < len(value) else {}
    if isinstance(value, list):
        found = [cell for item in value if (cell := _cell(item, path, place)) is not ABSENT]
        return flattened(found) if found else ABSENT
    if not isinstance(value, dict):
        return ABSENT
    keys = [path] if path in value else [key for key in value if column_key(key) == column_key(path)]
    if len(keys) > 1:
        raise LongdocError(f"{place} has several columns that could be {path!r}: {keys}. Rename one.")
    return value[keys[0]] if keys else _cell(_cell(value, head, place), rest, place) if rest else ABSENT
