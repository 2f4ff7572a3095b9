"""A table of any format, chosen by its suffix."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from longdoc.data.corpus import Document
from longdoc.data.readers.delimited import read_delimited
from longdoc.data.readers.json_files import read_json, read_json_lines
from longdoc.data.readers.limits import parsing
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Record, required_columns, to_documents
from longdoc.data.readers.workbooks import read_workbook


def _read_parquet(path: Path, options: ReadOptions, required: Mapping[str, str]) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    # Without a buffer, a whole row group is loaded at once, and pandas writes a million rows to a group.
    with parsing(path, "Parquet"), ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        rows = (row for batch in file.iter_batches(batch_size=32, use_threads=False) for row in batch.to_pylist())
        for number, row in enumerate(rows, start=1):
            yield Record(f"{path}, row {number}", row)


TABLE_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": _read_parquet,
}


def read_table(
    path: Path, name: str, options: ReadOptions, labelled: bool, split: str | None = None
) -> Iterator[Document]:
    records = TABLE_READERS[path.suffix.lower()](path, options, required_columns(options, labelled))
    return to_documents(records, name, options, labelled, split)
