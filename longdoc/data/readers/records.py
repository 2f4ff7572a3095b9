"""From the rows of any table to documents."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from longdoc.data.corpus import Document
from longdoc.data.readers import cells
from longdoc.data.readers.options import ReadOptions, as_typed
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_ROWS_THAT_SHOW_COLUMNS = 20  # a JSON record may leave out a key


@dataclass(frozen=True)
class Record:
    place: str  # for messages, such as "cases.csv, line 7"
    cells: Mapping[str, Any]
    split: str | None = None  # given by the name of the sheet or list that holds the record


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Headers match whatever their case, spacing and invisible marks."""
    visible = "".join(letter for letter in unicodedata.normalize("NFKC", name) if unicodedata.category(letter) != "Cf")
    return " ".join(visible.casefold().split())


def required_columns(options: ReadOptions, labelled: bool) -> dict[str, str]:
    """The name of each column that must be there, by the option that names it."""
    roles = ("text", "label", "id", "group", "date") if labelled else ("text", "id")
    return {role: str(getattr(options, role)) for role in roles if getattr(options, role) is not None}


def check_columns(found: Sequence[str], required: Mapping[str, str], source: str) -> None:
    keys = set(map(column_key, found))
    for role, name in required.items():
        if column_key(name) not in keys:
            listing = ", ".join(repr(column[:40]) for column in found[:50] if column)
            raise LongdocError(
                f"{source} has no column {name!r}. Its columns are: {listing}. "
                f"Name the {role} column with {as_typed(role, 'NAME')}."
            )


def to_documents(
    records: Iterable[Record], name: str, options: ReadOptions, labelled: bool, split: str | None = None
) -> Iterator[Document]:
    """One document per record. Where there is no id, `name` and the record's position make one."""
    records = iter(records)
    first = list(islice(records, _ROWS_THAT_SHOW_COLUMNS))
    if not first:
        logger.warning(f"{name} has no rows.")
        return
    required = required_columns(options, labelled)
    check_columns(list(dict.fromkeys(key for record in first for key in record.cells)), required, name)
    columns = {"id": "id"} | required
    if labelled and "split" not in map(column_key, required.values()):
        columns["split"] = "split"
    suspect_separators = options.multilabel
    for position, record in enumerate(chain(first, records), start=1):
        row = {role: record.cells[key] for role, column in columns.items() if (key := _key_for(column, record))}
        place = record.place
        if "text" not in row:
            logger.warning(f"{place} has no {options.text!r}, so its text is empty.")
        labels, listed = cells.as_labels(row.get("label"), place, options.multilabel) if labelled else (None, False)
        if suspect_separators and labels and len(labels) == 1 and not listed and set(labels[0]) & set(",;،؛"):
            logger.warning(f"{place}: {labels[0]!r} is read as one label. Only | separates labels.")
            suspect_separators = False  # once a table
        yield Document(
            id=cells.as_string(row.get("id"), place).strip() or cells.as_string(f"{name}:{position}", place),
            text=cells.as_document_text(row.get("text"), place),
            labels=labels,
            listed=listed,
            split=_split(row.get("split"), record.split or split, place),
            group=cells.as_string(row.get("group"), place).strip() or None,
            date=cells.as_date(row.get("date"), place),
        )


def _key_for(column: str, record: Record) -> str | None:
    if column in record.cells:
        return column
    matches = [key for key in record.cells if column_key(key) == column_key(column)]
    if len(matches) > 1:
        raise LongdocError(f"{record.place} has several columns that could be {column!r}: {matches}. Rename one.")
    return matches[0] if matches else None


def _split(cell: Any, given: str | None, place: str) -> str | None:
    split = cells.as_split(cell, place)
    if split and given and split != given:
        raise LongdocError(f"{place} says {split} in its split column, but lies in the {given} table. Change either.")
    return split or given
