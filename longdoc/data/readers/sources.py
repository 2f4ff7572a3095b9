"""Decide what a source is, and hand it to its reader."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from longdoc.data.corpus import Document
from longdoc.data.readers.cells import as_string
from longdoc.data.readers.document_files import TEXT_EXTRACTORS, file_text
from longdoc.data.readers.folders import check_no_columns_needed, read_folder
from longdoc.data.readers.hub import read_hub
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.tables import TABLE_READERS, read_table
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w-]+", re.ASCII)
_FORMATS_THAT_USE = {"separator": (".csv", ".tsv"), "sheet": (".xlsx",), "subset": ()}


def read_documents(source: str | Path, options: ReadOptions, *, labelled: bool) -> Iterator[Document]:
    """Stream the documents of a table, a folder, a document file or a Hugging Face data set, in their own order.

    Rows with no text or no label are yielded too. Unless `labelled`, only ids and texts are read from a table.
    """
    try:
        yield from _read(str(source), options, labelled)
    except OSError as error:
        raise LongdocError(f"{error.filename or source} cannot be read: {error.strerror or error}.") from error


def _read(source: str, options: ReadOptions, labelled: bool) -> Iterator[Document]:
    if source.startswith("hf:"):
        return read_hub(source.removeprefix("hf:").lstrip("/"), options, labelled)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path.expanduser raises on a name such as ~cases.csv
    if not source or not path.exists():
        if _HUB_NAME.fullmatch(source) and not path.parent.exists():
            return read_hub(source, options, labelled)
        raise LongdocError(f"{source or 'An empty path'} was not found.")
    if path.is_dir():
        return read_folder(path, options, labelled)

    suffix = path.suffix.lower()
    for option, suffixes in _FORMATS_THAT_USE.items():
        if getattr(options, option) is not None and suffix not in suffixes:
            logger.warning(f"The {option} option does not apply to {path}.")
    if suffix in TABLE_READERS:
        return read_table(path, path.name, options, labelled)
    if suffix not in TEXT_EXTRACTORS:
        raise LongdocError(
            f"{path} is of a kind that longdoc does not read. Save a table as {', '.join(TABLE_READERS)}, "
            f"and a document as {', '.join(TEXT_EXTRACTORS)}."
        )
    if labelled:
        raise LongdocError(
            f"{path} is one document with no label. Give a table ({', '.join(TABLE_READERS)}), "
            "or a folder that holds a folder for each class."
        )
    check_no_columns_needed(path, options)
    return iter([Document(as_string(path.name, source), file_text(path, options.encoding))])
