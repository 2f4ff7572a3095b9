"""Data sets on the Hugging Face Hub."""

import logging
from collections.abc import Iterator
from typing import Any

from longdoc.data.corpus import Document
from longdoc.data.readers.cells import split_named
from longdoc.data.readers.options import ReadOptions, as_typed
from longdoc.data.readers.records import Record, column_key, required_columns, to_documents
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)


def read_hub(name: str, options: ReadOptions, labelled: bool) -> Iterator[Document]:
    tables = _load(name, options.subset)
    splits = {key: split_named(key) for key in tables}
    if labelled and any(splits.values()):
        for key in [key for key, split in splits.items() if split is None]:
            logger.warning(f"{name}: skipped the split {key!r}, which is not train, validation or test.")
            del splits[key]
    wanted = set(map(column_key, required_columns(options, labelled).values()))
    for key, split in splits.items():
        records = _records(tables[key], f"{name}, {key}", wanted)
        yield from to_documents(records, f"{name}/{key}", options, labelled, split)


def _load(name: str, subset: str | None) -> Any:
    try:
        import datasets
    except ImportError:
        raise LongdocError(
            f"{name} was not found as a file or folder. To read a Hugging Face data set, install the hub extra: "
            "pip install datasets"
        ) from None
    try:
        return datasets.load_dataset(name, subset)
    except Exception as error:  # the library has many errors of its own, and passes on those of the network
        choose = f" Choose one with {as_typed('subset', 'NAME')}." if "config" in str(error).lower() else ""
        raise LongdocError(
            f"{name} was not found as a file or folder, and could not be loaded from Hugging Face: {error}{choose}"
        ) from error


def _records(table: Any, source: str, wanted: set[str]) -> Iterator[Record]:
    # The publisher's own splits count, whatever a column of that name says.
    features = {key: kind for key, kind in table.features.items() if column_key(key) not in {"split"} - wanted}
    used = [key for key in features if column_key(key) in wanted | {"id"}]
    unused = dict.fromkeys(features)  # named for messages, but not decoded: they may hold images
    for number, row in enumerate(table.select_columns(used or list(features)), start=1):
        yield Record(f"{source} row {number}", unused | {key: _named(row[key], features[key]) for key in used})


def _named(value: Any, feature: Any) -> Any:
    """A ClassLabel's number as its name. A negative one marks a row with no label."""
    if isinstance(value, list):
        return [_named(item, getattr(feature, "feature", None)) for item in value]
    if value is not None and hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else None
    return value
