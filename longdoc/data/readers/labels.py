"""What the label cells of a corpus mean. A sign or a list of zeros and ones is judged by its whole column."""

import ast
import json
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from longdoc.data.cleaning import label_key, plain_number
from longdoc.data.corpus import Document
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Entry, as_string, flattened
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_SIGNS = "|;؛；\n,،，、#"
_SIGNS_IN_NAMES = "/ "  # these separate only labels that also stand alone
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "✓"), 1.0) | dict.fromkeys(("false", "no", "n"), 0.0)
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d*)?|[Tt]rue|[Ff]alse""")
_LONGEST_CELL = 10_000
_SET_IT = "set dataset.multilabel=true in training"


def labelled_documents(entries: Sequence[Entry], options: ReadOptions) -> list[Document]:
    cells = [_parsed(entry.label, entry.place) for entry in entries]
    lists = [cell for cell in cells if isinstance(cell, list)]
    if len(set(map(len, lists))) == 1 and len(lists[0]) > 1 and all(_flag(one) in (0, 1) for one in flattened(lists)):
        cells = [{str(i): one for i, one in enumerate(cell)} if isinstance(cell, list) else cell for cell in cells]
    values = {one for cell in cells if isinstance(cell, dict) for one in cell.values() if one}
    are_flags = all(_flag(one) is not None for one in values)
    blank_is_no = options.multilabel or 0 not in map(_flag, values)
    if not are_flags:  # such as the columns first_topic and second_topic
        cells = [tuple(filter(None, cell.values())) if isinstance(cell, dict) else cell for cell in cells]
    plain = {cell: entry.place for cell, entry in zip(cells, entries, strict=True) if isinstance(cell, str)}
    parts = _separated(plain, options)
    documents = []
    for cell, entry in zip(cells, entries, strict=True):
        if isinstance(cell, dict):
            names = [name for name, one in cell.items() if (_flag(one) or 0) >= 0.5]
            known = any(_flag(one) != -1 if one else blank_is_no for one in cell.values())  # -1 hides a test label
        else:
            names = parts.get(cell, [cell]) if isinstance(cell, str) else list(cell)
            known = isinstance(cell, list) or options.multilabel or any(map(str.strip, names))
        if isinstance(cell, list) and set(cell) <= {"0", "1"} and len(set(cell)) < len(cell):
            raise LongdocError(
                f"{entry.place} has a list of zeros and ones, unlike other rows. List the labels' names."
            )
        labels = tuple(dict.fromkeys(plain_number(name) for name in names if name.strip())) if known else None
        listed = isinstance(cell, list) or (not isinstance(cell, str) and labels is not None and len(labels) != 1)
        documents.append(replace(entry.document, labels=labels, listed=listed))
    return _with_rows_joined(documents, entries, options.multilabel or any(one.listed for one in documents))


def _parsed(cell: Any, place: str) -> Any:
    """As a string, or a list, tuple or dict of strings. Programs write the last three into cells as text."""
    if isinstance(cell, Mapping):
        if any(isinstance(one, list) for one in cell.values()):
            return _parsed(tuple(cell.values()), place)
        return {name.strip(): as_string(one, place).strip() for name, one in cell.items()}
    if isinstance(cell, list | tuple):
        return type(cell)(as_string(one, place) for one in flattened(cell))
    label = as_string(cell, place)
    if len(label) > _LONGEST_CELL:
        raise LongdocError(f"{place} has a label of {len(label):,} characters. Are text and label swapped?")
    written = label.strip()
    for read in (json.loads, ast.literal_eval) if re.fullmatch(r"(?s)\{\s*['\"].*\}|\(['\"].*\)", written) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return _parsed(sorted(value) if isinstance(value := read(written), set) else value, place)
    if not (written.startswith("[") and written.endswith("]")):
        return label
    with suppress(SyntaxError, ValueError):
        if not _LIST_ITEM.sub("", written[1:-1]).strip(", \n"):  # NumPy writes no commas
            return [ast.literal_eval(item) if item[0] in "'\"" else item for item in _LIST_ITEM.findall(written)]
    raise LongdocError(
        f"{place} has the label {label[:60]!r}, which looks like a list. Write several labels as tax|labour and "
        f"{_SET_IT}, or remove the brackets."
    )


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
    names = known | {
        key for key in prose if all(key in one for part in key.split(sign) for one in holders[part.strip()])
    }
    found = {}
    for cell in cells:
        pieces, labels = cell.split(sign), []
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
    repeated = [same for same in rows.values() if len({documents[row].labels for row in same}) > 1]
    if not multilabel:
        if len(repeated) >= max(3, len(rows) / 20):  # fewer are taken for mistakes in labelling
            raise LongdocError(
                f"{entries[repeated[0][1]].place} repeats a text with another label, as {len(repeated):,} texts do. "
                f"If each row gives one of a document's labels, {_SET_IT}. Otherwise give each row an id of its own."
            )
        return documents
    for first, *others in repeated:
        labels = dict.fromkeys(label for row in (first, *others) for label in documents[row].labels or ())
        documents[first] = replace(documents[first], labels=tuple(labels))
    if later := {row for same in repeated for row in same[1:]}:
        logger.warning(f"{len(repeated):,} documents have a row for each label. Their rows were joined.")
    return [document for row, document in enumerate(documents) if row not in later]
