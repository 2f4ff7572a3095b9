"""From the paths that a user gives to documents with unique ids."""

import logging
import os
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from longdoc.data.cleaning import UniqueIds
from longdoc.data.corpus import Document
from longdoc.data.readers import folders
from longdoc.data.readers.dates import dates
from longdoc.data.readers.document_files import TEXT_EXTRACTORS, file_text
from longdoc.data.readers.files import TooLarge, parsing
from longdoc.data.readers.folders import Part
from longdoc.data.readers.labels import labelled_documents
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Entry, MissingColumn, agreed_split, as_string, flattened
from longdoc.data.readers.tables import TABLE_READERS, read_hub, read_table
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

Sources = str | Path | Sequence[str | Path]

_KINDS = f"Save a table as {', '.join(TABLE_READERS)}, and a document as {', '.join(TEXT_EXTRACTORS)}."


def read_documents(sources: Sources, options: ReadOptions, *, labelled: bool) -> Iterator[Document]:
    """The documents of tables, folders, document files and Hugging Face data sets, in their own order.

    Rows with no text or no label are yielded too. Unless `labelled`, only ids and texts are read, and they stream.
    """
    unique = UniqueIds()
    if labelled:
        yield from map(unique, read_splits({None: sources}, options))
    for entry in () if labelled else _entries({None: sources}, options, labelled):
        # Ids that are made from positions cannot repeat within one source, and need no memory.
        yield unique(entry.document) if entry.has_own_id or len(flattened(sources)) > 1 else entry.document
    unique.report(logger.warning)


def read_splits(sources: Mapping[str | None, Sources | None], options: ReadOptions) -> Iterator[Document]:
    """Labelled documents, from the sources of each split. Those of None and "train" keep any split of their own."""
    found = list(_entries(sources, options, labelled=True))
    found = [
        replace(one, document=replace(one.document, date=day)) for one, day in zip(found, dates(found), strict=True)
    ]
    yield from labelled_documents(found, options)


def _entries(sources: Mapping[str | None, Sources | None], options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    with ExitStack() as stack:
        sources = {split: some for split, some in sources.items() if some is not None}
        named = [
            (split if len(sources) > 1 else None, str(one))
            for split, some in sources.items()
            for one in flattened(some)
        ]
        parts = [(split, part) for split, source in named for part in _parts(source, options, labelled, stack)]
        names = Counter(part.file.name for _, part in parts if isinstance(part, Part))
        only_tables = all(part.kind in TABLE_READERS for _, part in parts if isinstance(part, Part))
        if not only_tables and (options.group or options.date):
            raise LongdocError(
                f"dataset.{'group' if options.group else 'date'} names a column, but there are documents."
            )
        for split, part in parts:
            if isinstance(part, str):
                found = read_hub(part, options, labelled)
            else:
                file = replace(part.file, name=part.file.path) if names[part.file.name] > 1 else part.file
                found = _read(replace(part, file=file), options, labelled, len(parts) == 1, only_tables)
            for entry in found:
                own = agreed_split(entry.document.split, None if isinstance(part, str) else part.split, entry.place)
                given = own or split if split in (None, "train") else split
                yield replace(entry, document=replace(entry.document, split=given)) if labelled else entry


def _parts(source: str, options: ReadOptions, labelled: bool, stack: ExitStack) -> Sequence[Part | str]:
    """A string stands for a Hugging Face data set."""
    if source.startswith("hf:"):
        return [source.removeprefix("hf:").lstrip("/")]
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path.expanduser raises on a name such as ~cases.csv
    if source != "-" and not (source and path.exists()):
        on_hub = source.count("/") == 1 and not path.suffix and not path.parent.exists()
        hint = f" For a Hugging Face data set, write hf:{source}." * on_hub
        raise LongdocError(f"{source or 'An empty path'} was not found.{hint}")
    with parsing(source, "a folder" if path.is_dir() else "a zip archive" if path.suffix == ".zip" else "a file"):
        if source != "-" and path.is_dir():
            return folders.parts_of(path, list(folders.files_in(path, options.output)), options, labelled)
        if path.suffix.lower() == ".zip":
            files = list(folders.files_in_archive(stack.enter_context(zipfile.ZipFile(path))))
            return folders.parts_of(path, files, options, labelled)
        file = folders.file_at(path, path.name)
        if source == "-" or not path.is_file():  # a pipe can be read only once
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
            with copy.open("wb") as target:
                shutil.copyfileobj(sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb")), target)
            file = folders.file_at(copy, *(("stdin", "Standard input") if source == "-" else (path.name, source)))
    kind = folders.kind_of(file, options, look_inside=True)
    for option, kinds in {"separator": ".csv .tsv", "sheet": ".xlsx .xlsm .xlsb .ods", "subset": ""}.items():
        if getattr(options, option) is not None and kind not in kinds:
            logger.warning(f"The {option} option does not apply to {file}.")
    if labelled and kind not in TABLE_READERS:
        raise LongdocError(
            f"{file} is one document with no label. Give a table, or a folder with a folder a class. {_KINDS}"
        )
    if source == "-" and kind == ".txt":
        logger.info("Standard input is read as one document: it is not JSON, or a table with the text column.")
    return [Part(file, kind)]


def _read(part: Part, options: ReadOptions, labelled: bool, alone: bool, only_tables: bool) -> Iterator[Entry]:
    """A file that cannot be read gives one row with its problem, unless that would hide a mistake or lose labels."""
    file, is_table = part.file, part.kind in TABLE_READERS
    document, rest = Document(as_string(file.name, file.path), ""), iter(list[Entry]())
    try:
        if is_table:
            rest = read_table(file, part.kind, options, labelled)
            return chain(list(islice(rest, 1)), rest)
        if part.kind not in TEXT_EXTRACTORS:
            raise LongdocError(f"{file} is of a kind that longdoc does not read. {_KINDS}")
        document = replace(document, text=file_text(file, part.kind, options.encoding))
    except LongdocError as error:
        is_mistake = isinstance(error, MissingColumn) and only_tables
        if is_mistake or (is_table and (labelled or alone)) or (alone and isinstance(error, TooLarge)):
            raise
        document = replace(document, problem=as_string(str(error), file.path))
    return iter([Entry(document, file.path, part.label if labelled else None)])
