"""What each file of a folder or a zip archive is: a table, a document of some class and split, or neither."""

import logging
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from longdoc.data.cleaning import some
from longdoc.data.corpus import SPLITS
from longdoc.data.readers.document_files import TEXT_EXTRACTORS
from longdoc.data.readers.files import File
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import SPLIT_NAMES, column_key, column_keys, split_named
from longdoc.data.readers.tables import TABLE_READERS
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

# train, cases_train and train-00000-of-00002, but not train_backup
_SPLIT_STEM = re.compile(rf"(.*[-_. ])?({'|'.join(SPLIT_NAMES)})(?:[-_. ]?\d+(?:-of-\d+)?)?(\.[a-z]+)?")
_SYSTEM_FILE = re.compile(r"(?s)\..*|~\$.*|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata")
# Any other folder whose name starts with a dot may be a class, such as .NET.
_SYSTEM_FOLDER = re.compile(r"__MACOSX|\.(git|hg|svn|dvc|idea|vscode|venv|\w*cache|\w+_checkpoints|partial-.*|Trash.*)")
_UNREAD_DOCUMENTS = (".doc", ".rtf", ".odt", ".msg", ".pages", ".epub")


@dataclass(frozen=True)
class Part:
    file: File
    kind: str  # a suffix
    split: str | None = None
    label: str | None = None


def file_at(path: Path, name: str, shown: str | None = None) -> File:
    return File(name, shown or str(path), lambda: path.stat().st_size, partial(path.open, "rb"))


def files_in(folder: Path, output: Path | None, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[File]:
    """In a fixed order. Links are followed, but not round a loop."""
    for path in sorted(folder.iterdir()) if folder.resolve() not in above else ():
        if path.is_dir():
            if not _SYSTEM_FOLDER.fullmatch(path.name):
                yield from files_in(path, output, f"{prefix}{path.name}/", (*above, folder.resolve()))
        elif path.is_file() or not path.exists():  # a broken link is reported, and a pipe would never end
            is_output = output and output.exists() and path.exists() and output.samefile(path)
            yield from () if is_output or _SYSTEM_FILE.fullmatch(path.name) else [file_at(path, prefix + path.name)]


def files_in_archive(archive: zipfile.ZipFile) -> Iterator[File]:
    """Without the one folder that often holds everything."""
    members = {
        tuple(names): member
        for member in archive.infolist()
        if (names := member.filename.replace("\\", "/").split("/"))[-1] and not _SYSTEM_FILE.fullmatch(names[-1])
        if not any(map(_SYSTEM_FOLDER.fullmatch, names[:-1]))
    }
    start = len({names[0] for names in members}) == 1 and min(map(len, members)) > 1
    for names, member in sorted(members.items()):
        size = partial(int, member.compress_size)
        yield File(
            "/".join(names[start:]), f"{archive.filename}/{member.filename}", size, partial(archive.open, member)
        )


def kind_of(file: File, options: ReadOptions, look_inside: bool) -> str:
    """The suffix of the file's format. Names such as 20417, case.2024 and cases.train tell nothing of it."""
    suffix = file.plain_name.suffix
    if suffix in (*TABLE_READERS, ".zip") or (
        re.fullmatch(r"\.[a-z]\w{,4}", suffix) and suffix[1:] not in (*SPLIT_NAMES, "txt")
    ):
        return suffix
    with suppress(Exception), file.open() as stream:  # its reader will say what is wrong
        start = (
            re.sub(rb"\0|^\xef\xbb\xbf|^\xff\xfe|^\xfe\xff", b"", stream.read(10_000)).decode(errors="replace").lstrip()
        )
        line = re.split("[\r\n]", start)[0]
        if start.startswith("%PDF-"):
            return ".pdf"
        if look_inside and re.search(r"(?<!\S)__label__\S", line):
            return ".fasttext"
        if look_inside and re.match(r'(\[\s*)?\{\s*"', start):
            return ".jsonl" if re.match(r"\{.*\}\s*\n\s*\{|\{.{9000}", start) else ".json"
        names = [column_key(name.strip(' "')) for name in re.split("[,;\t|]", line)]
        if look_inside and column_keys(options, "text").intersection(names) and (len(names) > 1 or not suffix):
            return ".csv"
    return ".txt"


def parts_of(root: object, files: list[File], options: ReadOptions, labelled: bool) -> list[Part]:
    stems = {file.name: _SPLIT_STEM.fullmatch(file.plain_name.name) for file in files}
    kinds = {file.name: kind_of(file, options, bool(stems[file.name]) or len(files) == 1) for file in files}
    splits = _split_folders(kinds)
    tables, documents, other_tables, skipped = [], [], [], []
    for file in files:
        kind, stem, folders = kinds[file.name], stems[file.name], file.name.split("/")[:-1]
        split = splits.get(folders[0]) if folders else None
        label = next(iter(folders[bool(split) :]), None)
        if kind in TABLE_READERS and (split or stem) and (not label or label == "data"):
            tables.append(Part(file, kind, split or (stem and SPLIT_NAMES[stem[2]]) if len(files) > 1 else None))
        elif kind in TABLE_READERS:
            other_tables.append(Part(file, kind))
        elif kind not in (*TEXT_EXTRACTORS, *_UNREAD_DOCUMENTS):
            skipped.append(f"{file.name} (not a kind of document that longdoc reads)")
        elif labelled and (not label or (splits and not split)):
            skipped.append(f"{file.name} (not in a {'split' if label else 'class'}'s folder)")
        else:
            documents.append(Part(file, kind, split, label))
    if (tables or other_tables) and all(re.match("readme|licen[cs]e", one.file.name.lower()) for one in documents):
        skipped, documents = [*skipped, *(f"{one.file.name} (it describes the tables)" for one in documents)], []
    _refuse_rival_tables(root, [(one, stem) for one in tables if (stem := stems[one.file.name]) and not splits])
    parts = [*sorted(tables, key=lambda part: SPLITS.index(part.split or "train")), *documents]
    skipped += [f"{one.file.name} (a table that is not named after a split)" for one in other_tables if parts]
    notice = f"Skipped {some(skipped, 20)}." if skipped else ""
    if not parts and not other_tables:
        layout = "a folder for each class, holding " if labelled else ""
        kinds_read = f"files that end in {', '.join(TEXT_EXTRACTORS)}, or tables"
        raise LongdocError(f"{root} holds no documents. It needs {layout}{kinds_read}. {notice}".strip())
    if notice:
        logger.warning(f"{root}: {notice}")
    return parts or other_tables


def _split_folders(kinds: dict[str, str]) -> dict[str, str]:
    """The split of each top folder. Beside other folders, one that holds documents itself is a class: bus, train."""
    folders = {name.partition("/")[0] for name in kinds if "/" in name}
    splits = {name: split for name in folders if (split := split_named(name))}
    flat = {name.partition("/")[0] for name, kind in kinds.items() if name.count("/") == 1 and kind in TEXT_EXTRACTORS}
    are_splits = len(splits) > 1 and "train" in splits.values() and not flat & splits.keys()
    return splits if are_splits or len(splits) == len(folders) else {}


def _refuse_rival_tables(root: object, tables: list[tuple[Part, re.Match]]) -> None:
    """The shards of one table differ in their numbers alone."""
    first: dict[str | None, tuple[Part, re.Match]] = {}
    for part, stem in tables:
        other, other_stem = first.setdefault(part.split, (part, stem))
        if stem.groups() != other_stem.groups():
            raise LongdocError(
                f"{root} has two tables for the {part.split} split: {other.file} and {part.file}. Keep one."
            )
