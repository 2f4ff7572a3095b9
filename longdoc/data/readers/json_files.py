"""JSON and JSON Lines files."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from longdoc.data.readers.cells import split_named
from longdoc.data.readers.decoding import decode, open_text
from longdoc.data.readers.limits import MAX_WHOLE_FILE_BYTES, bounded_lines, check_size
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Record, column_key
from longdoc.errors import LongdocError


def read_json_lines(path: Path, options: ReadOptions, required: Mapping[str, str]) -> Iterator[Record]:
    with open_text(path.open("rb"), str(path), options.encoding) as handle:
        for number, line in enumerate(bounded_lines(handle, str(path)), start=1):
            for value in _values(line.lstrip("\ufeff"), path, number):  # joined files keep their byte-order marks
                yield _record(value, f"{path}, line {number}")


def read_json(path: Path, options: ReadOptions, required: Mapping[str, str]) -> Iterator[Record]:
    check_size(path, MAX_WHOLE_FILE_BYTES)
    values = list(_values(decode(path.read_bytes(), str(path), options.encoding), path, 1))
    # Several values are JSON Lines under another suffix, as the datasets library saves them.
    tables = _tables(values[0], required["text"], path) if len(values) == 1 else {"": values}
    for key, rows in tables.items():
        for number, row in enumerate(rows, start=1):
            yield _record(row, f"{path}, {key + ' ' if key else ''}record {number}", split_named(key))


def _values(text: str, path: Path, first_line: int) -> Iterator[Any]:
    position = 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            raise LongdocError(f"{path}, line {line} is not valid JSON: {error.msg}, column {error.colno}.") from None
        except (ValueError, RecursionError) as error:
            raise LongdocError(f"{path}, from line {first_line}, cannot be read: {error}.") from None
        yield value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError(f"an object has a key twice, among {[key for key, _ in pairs[:20]]}")
    return value


# Numbers stay as they are written, and pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def _tables(value: Any, text_column: str, path: Path) -> dict[str, list[Any]]:
    """The lists of records in a file, by the key that holds each."""
    if not isinstance(value, dict):
        return {"": value if isinstance(value, list) else [value]}
    texts = next((cell for key, cell in value.items() if column_key(key) == column_key(text_column)), None)
    if isinstance(texts, dict) and all(isinstance(column, dict) for column in value.values()):  # pandas' default
        return {"": [{name: column.get(index) for name, column in value.items()} for index in texts]}
    if isinstance(texts, list) and all(isinstance(cell, list) and len(cell) == len(texts) for cell in value.values()):
        return {"": [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]}
    lists = {key: rows for key, rows in value.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}
    if texts is not None or not lists:
        return {"": [value]}
    if len(lists) > 1 and not all(map(split_named, lists)):
        raise LongdocError(f"{path} holds several lists: {', '.join(lists)}. Keep one, or name each after its split.")
    return lists


def _record(value: Any, place: str, split: str | None = None) -> Record:
    if not isinstance(value, dict):
        raise LongdocError(f'{place} is not an object such as {{"text": "...", "label": "..."}}.')
    return Record(place, value, split)
