"""Parquet, Hugging Face data sets and fastText's lines, and the reader of each kind of table."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from longdoc.data.readers.delimited import read_delimited
from longdoc.data.readers.files import File, parsing
from longdoc.data.readers.json_files import read_json, read_json_lines
from longdoc.data.readers.options import ReadOptions, as_typed
from longdoc.data.readers.records import Entry, Record, column_key, column_keys, entries, split_named
from longdoc.data.readers.workbooks import read_workbook
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def read_fasttext(file: File, options: ReadOptions) -> Iterator[Record]:
    for number, line in enumerate(file.lines(options.encoding), start=1):
        if line.strip():
            cells = {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": tuple(_FASTTEXT_LABEL.findall(line))}
            yield Record(f"{file}, line {number}", cells)


def _read_parquet(file: File, options: ReadOptions) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    # Without a buffer, a whole row group is loaded at once, and pandas writes a million rows to a group.
    with file.open() as stream, ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as table:
        info = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}")).get("info", {})
        partition = dict(re.findall(r"([^/=]+)=([^/]*)/", file.name))  # as in label=tax/part-0.parquet
        rows = chain.from_iterable(batch.to_pylist() for batch in table.iter_batches(32, use_threads=False))
        yield from _named_rows((partition | row for row in rows), info.get("features", {}), file.path)


def read_hub(name: str, options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    try:
        import datasets

        tables = datasets.load_dataset(name, options.subset)
    except ImportError:
        raise LongdocError("To read a Hugging Face data set, install the hub extra: pip install datasets") from None
    except Exception as error:  # the library has many errors of its own, and passes on those of the network
        choose = f" Choose one with {as_typed('subset', 'NAME')}." if "config" in str(error).lower() else ""
        raise LongdocError(f"{name} could not be loaded from Hugging Face: {error}{choose}") from error
    wanted = {"id", *column_keys(options), *(key.partition(".")[0] for key in column_keys(options))}
    for key, table in tables.items():
        if labelled and not split_named(key) and any(map(split_named, tables)):
            logger.warning(f"{name}: skipped the split {key!r}, which is not train, validation or test.")
            continue
        # The other columns are named for messages, but not decoded: they may hold images.
        used = table.select_columns([one for one in table.features if column_key(one) in wanted] or [*table.features])
        rows = (dict.fromkeys(table.features) | row for row in used)
        records = _named_rows(rows, table.features.to_dict(), f"{name}, {key}", split_named(key))
        yield from entries(records, f"{name}/{key}", options, labelled)


def _named_rows(rows: Iterable[dict], features: dict, source: str, split: str | None = None) -> Iterator[Record]:
    """The datasets library stores a class as its number, and -1 for no label."""

    def named(value: Any, feature: Any) -> Any:
        if isinstance(value, list):
            return [
                named(item, feature[0] if isinstance(feature, list) else feature.get("feature", {})) for item in value
            ]
        if isinstance(value, int) and "names" in feature:
            return feature["names"][value] if value >= 0 else None
        return value

    for number, row in enumerate(rows, start=1):
        yield Record(f"{source}, row {number}", {key: named(row[key], features.get(key, {})) for key in row}, split)


TABLE_READERS = {
    **dict.fromkeys((".csv", ".tsv"), ("a table", read_delimited)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), ("a workbook", read_workbook)),
    **dict.fromkeys((".jsonl", ".ndjson"), ("JSON Lines", read_json_lines)),
    ".json": ("JSON", read_json),
    ".parquet": ("Parquet", _read_parquet),
    ".fasttext": ("fastText's format", read_fasttext),
}


def read_table(file: File, suffix: str, options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    kind, read = TABLE_READERS[suffix]
    with parsing(file, kind):
        yield from entries(read(file, options), file.name, options, labelled)
