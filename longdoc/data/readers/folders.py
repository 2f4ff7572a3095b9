"""Folders: a table per split, or document files, in a folder per class when they are labelled."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from longdoc.data.corpus import SPLITS, Document
from longdoc.data.readers.cells import SPLIT_NAMES, as_labels, as_string, split_named
from longdoc.data.readers.document_files import TEXT_EXTRACTORS, file_text
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.tables import TABLE_READERS, read_table
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

# train, cases_train and train-00000-of-00002, but not train_backup
_SPLIT_STEM = re.compile(rf"(.*[-_. ])?({'|'.join(SPLIT_NAMES)})(?:[-_. ]?\d+(?:-of-\d+)?)?", re.IGNORECASE)
_SYSTEM_FILES = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", re.DOTALL)
_SKIPPED_NAMES_SHOWN = 20


class _Skipped:
    """Counts the files that are left out, and keeps the first names."""

    def __init__(self) -> None:
        self.count = 0
        self.names: list[str] = []

    def add(self, name: str, reason: str) -> None:
        self.count += 1
        if len(self.names) < _SKIPPED_NAMES_SHOWN:
            self.names.append(f"{name} ({reason})")

    def __str__(self) -> str:
        more = f", and {self.count - len(self.names):,} more" if self.count > len(self.names) else ""
        return f"Skipped {', '.join(self.names)}{more}." if self.count else ""


def read_folder(root: Path, options: ReadOptions, labelled: bool) -> Iterator[Document]:
    split_folders = _split_folders(root)
    skipped = _Skipped()
    if tables := _split_tables(root, split_folders):
        for name in _files(root):
            if name not in tables:
                skipped.add(name, "not named after a split")
        for name in sorted(tables, key=lambda name: SPLITS.index(tables[name])):
            yield from read_table(root / name, name, options, labelled, tables[name])
    else:
        documents = _document_files(root, split_folders, options, labelled, skipped)
        if (first := next(documents, None)) is None:
            layout = "a folder for each class, holding " if labelled else ""
            raise LongdocError(
                f"{root} holds no documents. It needs {layout}files that end in {', '.join(TEXT_EXTRACTORS)}, or a "
                f"table for each split, such as train.csv. To read one table, give its own path. {skipped}".strip()
            )
        yield first
        yield from documents
    if skipped.count:
        logger.warning(f"{root}: {skipped}")


def check_no_columns_needed(path: Path, options: ReadOptions) -> None:
    for option in ("group", "date"):
        if getattr(options, option):
            raise LongdocError(f"dataset.{option} names a column of a table, but {path} holds document files.")
    if options.id:
        logger.warning(f"The id option names a column of a table. In {path}, a document's id is its file's path.")


def _document_files(
    root: Path, split_folders: dict[str, str], options: ReadOptions, labelled: bool, skipped: _Skipped
) -> Iterator[Document]:
    check_no_columns_needed(root, options)
    for name in _files(root):
        path, folders = root / name, name.split("/")[:-1]
        split = split_folders.get(folders[0]) if folders else None
        class_folders = folders[1:] if split else folders
        if path.suffix.lower() not in TEXT_EXTRACTORS or not path.is_file():
            skipped.add(name, "not a text, Markdown, HTML, PDF or .docx file")
        elif labelled and split_folders and not split:
            skipped.add(name, "not in a split's folder")
        elif labelled and not class_folders:
            skipped.add(name, "not in a class's folder")
        else:
            labels, listed = as_labels(class_folders[0], name, options.multilabel) if labelled else (None, False)
            yield Document(as_string(name, name), file_text(path, options.encoding), labels, split, listed=listed)


def _entries(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if not _SYSTEM_FILES.fullmatch(path.name))


def _files(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """The relative path of each file, in a fixed order. Links are followed, but not round a loop."""
    if (real := folder.resolve()) in above:
        return
    for name in _entries(folder):
        if (folder / name).is_dir():
            yield from _files(folder / name, f"{prefix}{name}/", (*above, real))
        else:
            yield prefix + name


def _split_folders(root: Path) -> dict[str, str]:
    """The split of each top folder. Among bus, car and train, or valid and invalid, such a name is a class."""
    folders = [name for name in _entries(root) if (root / name).is_dir()]
    splits = {name: split for name in folders if (split := split_named(name))}
    return splits if len(splits) == len(folders) or (len(splits) > 1 and "train" in splits.values()) else {}


def _split_tables(root: Path, split_folders: dict[str, str]) -> dict[str, str]:
    """The split of each table that is named after one, or that lies directly in a split's folder."""
    tables = {}
    families: dict[str, tuple[str, tuple[str, ...]]] = {}
    for name in _entries(root):
        path = Path(name)
        if path.suffix.lower() in TABLE_READERS and (stem := _SPLIT_STEM.fullmatch(path.stem)):
            split = tables[name] = SPLIT_NAMES[stem[2].casefold()]
            family = (*stem.groups(""), path.suffix)  # the shards of one table differ in their numbers alone
            other, other_family = families.setdefault(split, (name, family))
            if family != other_family:
                raise LongdocError(f"{root} has two tables for the {split} split: {other} and {name}. Keep one.")
    for folder, split in split_folders.items():
        names = _entries(root / folder)
        if all(Path(name).suffix.lower() in TABLE_READERS for name in names):
            tables |= {f"{folder}/{name}": split for name in names}
    return tables
