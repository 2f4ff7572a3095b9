"""JSON and JSON Lines files."""

import json
from collections.abc import Iterator
from typing import Any

from longdoc.data.readers.files import MAX_WHOLE_FILE_BYTES, File, decode
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Record, column_key, column_keys, split_named
from longdoc.errors import LongdocError


def read_json_lines(file: File, options: ReadOptions) -> Iterator[Record]:
    for number, line in enumerate(file.lines(options.encoding), start=1):
        for value in _values(line.lstrip("\ufeff"), file, number):  # joined files keep their byte-order marks
            yield _record(value, f"{file}, line {number}")


def read_json(file: File, options: ReadOptions) -> Iterator[Record]:
    values = list(_values(decode(file.content(MAX_WHOLE_FILE_BYTES), file.path, options.encoding), file, 1))
    # Several values are JSON Lines under another suffix, as the datasets library saves them.
    for key, rows in (_tables(values[0], options, file) if len(values) == 1 else {"": values}).items():
        for number, row in enumerate(rows, start=1):
            yield _record(row, f"{file}, {key + ' ' if key else ''}record {number}", split_named(key))


def _values(text: str, file: File, first_line: int) -> Iterator[Any]:
    position = 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            raise LongdocError(f"{file}, line {line} is not valid JSON: {error.msg}, column {error.colno}.") from None
        except (ValueError, RecursionError) as error:
            raise LongdocError(f"{file}, from line {first_line}, cannot be read: {error}.") from None
        yield value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError(f"an object has a key twice, among {[key for key, _ in pairs[:20]]}")
    return value


# Numbers stay as they are written, and pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def _tables(value: Any, options: ReadOptions, file: File) -> dict[str, list[Any]]:
    """The lists of records in a file, by the key that holds each."""
    if not isinstance(value, dict):
        return {"": value if isinstance(value, list) else [value]}
    texts = next((cell for key, cell in value.items() if column_key(key) in column_keys(options, "text")), None)
    if all(isinstance(cell, dict) for cell in value.values()):
        if texts is None:  # a record under each key, which is its id unless it has one
            return {"": [{"id": key} | row for key, row in value.items()]}
        return {"": [{name: column.get(index) for name, column in value.items()} for index in texts]}  # pandas' default
    if isinstance(texts, list) and all(isinstance(cell, list) and len(cell) == len(texts) for cell in value.values()):
        return {"": [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]}
    if {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:
        return {"": [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]}
    lists = {key: rows for key, rows in value.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}
    if texts is not None or not lists or isinstance(value.get("data"), dict):
        return {"": [value]}
    if len(lists) > 1 and not all(map(split_named, lists)):
        raise LongdocError(f"{file} holds several lists: {', '.join(lists)}. Keep one, or name each after its split.")
    return lists


def _record(value: Any, place: str, split: str | None = None) -> Record:
    if not isinstance(value, dict):
        raise LongdocError(f'{place} is not an object such as {{"text": "...", "label": "..."}}.')
    return Record(place, value, split)
