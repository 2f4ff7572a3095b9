"""Tables that are records already, such as JSON and Parquet, and the reader for each kind of table."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from longdoc.data.readers.files import MAX_WHOLE_FILE_BYTES, File, decode
from longdoc.data.readers.grids import read_delimited, read_workbook
from longdoc.data.readers.options import ReadOptions, as_typed, column_key
from longdoc.data.readers.records import Record, split_named
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
_JSON_VALUE = re.compile(r"[^\s\ufeff]")  # joined files keep their byte-order marks


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError(f"an object has a key twice, among {[key for key, _ in pairs[:20]]}")
    return value


# Numbers stay as they are written, and pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=str, parse_float=str, strict=False)


def _json_values(text: str, file: File, line: int) -> Iterator[Any]:
    position = 0
    while start := _JSON_VALUE.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except ValueError as error:
            line += text.rstrip().count("\n", 0, getattr(error, "pos", position))
            raise LongdocError(f"{file}, line {line} is not valid JSON: {getattr(error, 'msg', error)}.") from None
        yield value


def _record(place: str, value: Any, split: str | None = None) -> Record:
    if not isinstance(value, dict):
        raise LongdocError(f'{place} is not an object such as {{"text": "...", "label": "..."}}.')
    return place, value, split


def _read_json_lines(file: File, options: ReadOptions) -> Iterator[Record]:
    for number, line in enumerate(file.lines(options.encoding), start=1):
        if number == 1 and line.startswith("["):  # plain JSON under this suffix
            return (yield from _read_json(file, options))
        yield from (_record(f"{file}, line {number}", value) for value in _json_values(line, file, number))


def _read_json(file: File, options: ReadOptions) -> Iterator[Record]:
    """Several values are JSON Lines under another suffix, as the datasets library saves them."""
    values = list(_json_values(decode(file.content(MAX_WHOLE_FILE_BYTES), file, options.encoding), file, 1))
    lists = _json_lists(values[0] if len(values) == 1 else values, options)
    if len(lists) > 1 and not all(map(split_named, lists)):
        raise LongdocError(f"{file} holds several lists: {', '.join(lists)}. Keep one, or name each after its split.")
    for key, rows in lists.items():
        for number, row in enumerate(rows, start=1):
            yield _record(f"{file}, {key + ' ' if key else ''}record {number}", row, split_named(key))


def _json_lists(value: Any, options: ReadOptions) -> dict[str, list[Any]]:
    """The lists of records in a file, by the key that holds each."""
    if not isinstance(value, dict):
        return {"": value if isinstance(value, list) else [value]}
    wanted = options.column_keys("text")
    texts = next((cell for key, cell in value.items() if column_key(key) in wanted), None)
    if all(isinstance(cell, dict) for cell in value.values()):
        if texts is None:  # a record under each key, which is its id unless it has one
            return {"": [{"id": key} | row for key, row in value.items()]}
        return {"": [{name: column.get(index) for name, column in value.items()} for index in texts]}  # pandas' default
    if isinstance(texts, list) and all(isinstance(cell, list) and len(cell) == len(texts) for cell in value.values()):
        return {"": [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]}
    if {"columns", "data"} <= value.keys() <= {"columns", "data", "index"}:
        return {"": [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]}
    lists = {key: rows for key, rows in value.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}
    return lists if lists and texts is None and not isinstance(value.get("data"), dict) else {"": [value]}


def _read_fasttext(file: File, options: ReadOptions) -> Iterator[Record]:
    for number, line in enumerate(file.lines(options.encoding), start=1):
        if line.strip():
            cells = {"text": FASTTEXT_LABEL.sub("", line).strip(), "label": tuple(FASTTEXT_LABEL.findall(line))}
            yield f"{file}, line {number}", cells, None


def _read_parquet(file: File, options: ReadOptions) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    # Without a buffer, a whole row group is loaded at once, and pandas writes a million rows to a group.
    with file.open() as stream, ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as table:
        info = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}")).get("info", {})
        partition = dict(re.findall(r"([^/=]+)=([^/]*)/", file.name))  # as in label=tax/part-0.parquet
        for place, cells, _ in _arrow(table.iter_batches(32, use_threads=False), info.get("features", {}), file):
            yield place, partition | cells, None


def read_hub(source: File, options: ReadOptions) -> Iterator[Record]:
    try:
        import datasets

        tables = datasets.load_dataset(source.name, options.subset)
    except ImportError:
        raise LongdocError("To read a Hugging Face data set, install the hub extra: pip install datasets") from None
    except Exception as error:  # the library has many errors of its own, and passes on those of the network
        choose = f" Choose one with {as_typed('subset', 'NAME')}." if "config" in str(error).lower() else ""
        raise LongdocError(f"{source.name} could not be loaded from Hugging Face: {error}{choose}") from error
    for key, table in tables.items():
        if split_named(key) or not any(map(split_named, tables)):
            yield from _arrow(table.with_format("arrow").iter(32), table.features.to_dict(), source, split_named(key))
        else:
            logger.warning(f"{source}: skipped the split {key!r}, which is not train, validation or test.")


def _arrow(batches: Iterable[Any], features: dict, source: object, split: str | None = None) -> Iterator[Record]:
    for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), start=1):
        names = {key: _class_name(row[key], feature) for key, feature in features.items() if key in row}
        yield f"{source}, row {number}", row | names, split


def _class_name(value: Any, feature: Any) -> Any:
    """The datasets library stores a class as its number, and -1 for no label."""
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", {})
        return [_class_name(item, inner) for item in value]
    return (feature["names"][value] if value >= 0 else None) if isinstance(value, int) and "names" in feature else value


TABLE_READERS = {
    **dict.fromkeys((".csv", ".tsv"), ("a table", read_delimited)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), ("a workbook", read_workbook)),
    **dict.fromkeys((".jsonl", ".ndjson"), ("JSON Lines", _read_json_lines)),
    ".json": ("JSON", _read_json),
    ".parquet": ("Parquet", _read_parquet),
    ".fasttext": ("fastText's format", _read_fasttext),
}
