"""From the paths that a user gives to documents: which files are tables or documents, and of what class and split."""

import logging
import re
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from longdoc.data.cleaning import UniqueIds, some
from longdoc.data.corpus import SPLITS, Document
from longdoc.data.readers import records
from longdoc.data.readers.columns import labelled_documents
from longdoc.data.readers.document_files import TEXT_EXTRACTORS
from longdoc.data.readers.files import File, parsing
from longdoc.data.readers.options import ReadOptions, column_key
from longdoc.data.readers.records import SPLIT_NAMES, Entry, as_string, entries, flattened, split_named
from longdoc.data.readers.tables import FASTTEXT_LABEL, TABLE_READERS, read_hub
from longdoc.errors import LongdocError, TooLarge
from longdoc.storage import expanded

logger = logging.getLogger(__name__)

Sources = str | Path | Sequence[str | Path]

_KINDS = f"Save a table as {', '.join(TABLE_READERS)}, and a document as {', '.join(TEXT_EXTRACTORS)}."
_TABLES: dict[str, Any] = TABLE_READERS | {"hub": ("a data set", read_hub)}
# train, cases_train and train-00000-of-00002, but not train_backup
_SPLIT_STEM = re.compile(rf"(.*[-_. ])?({'|'.join(SPLIT_NAMES)})(?:[-_. ]?\d+(?:-of-\d+)?)?(\.[a-z]+)?")
_SYSTEM_FILE = re.compile(r"(?s)\..*|~\$.*|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata")
# Any other folder whose name starts with a dot may be a class, such as .NET.
_SYSTEM_FOLDER = re.compile(r"__MACOSX|\.(git|hg|svn|dvc|idea|vscode|venv|\w*cache|\w+_checkpoints|partial-.*|Trash.*)")
_DOCUMENTS = (*TEXT_EXTRACTORS, ".doc", ".rtf", ".odt", ".msg", ".pages", ".epub")  # unread ones get a row too


class Part(NamedTuple):
    file: File
    kind: str  # a suffix
    split: str | None = None
    label: str | None = None


def read_documents(sources: Sources, options: ReadOptions, *, labelled: bool) -> Iterator[Document]:
    """Every row and file, even with no text or label. Unless `labelled`, only ids and texts are read, and stream."""
    unique, several = UniqueIds(), len(flattened(sources)) > 1
    if labelled:
        yield from map(unique, read_splits({None: sources}, options))
    else:  # ids that are made from positions cannot repeat within one source, and need no memory
        found = _entries({None: sources}, options, labelled)
        yield from (unique(one.document) if one.has_own_id or several else one.document for one in found)
    unique.report(logger.warning)


def read_splits(sources: Mapping[str | None, Sources | None], options: ReadOptions) -> Iterator[Document]:
    """Labelled documents, from the sources of each split. Those of None and "train" keep any split of their own."""
    yield from labelled_documents(list(_entries(sources, options, labelled=True)), options)


def _entries(sources: Mapping[str | None, Sources | None], options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    with ExitStack() as stack:
        paths = {split: flattened(given) for split, given in sources.items() if given is not None}
        named = [(split if len(paths) > 1 else None, str(path)) for split in paths for path in paths[split]]
        parts = [(split, part) for split, source in named for part in _parts(source, options, labelled, stack)]
        names = Counter(part.file.name for _, part in parts)
        only_tables = all(part.kind in _TABLES for _, part in parts)
        if not only_tables and (column := options.group or options.date):
            raise LongdocError(f"{column!r} names a column, but the input holds document files.")
        for split, part in parts:
            name = as_string(part.file.name if names[part.file.name] == 1 else part.file.shown, "A name")
            try:
                for entry in _read(part, name, options, labelled):
                    own = records.agreed_split(entry.document.split, part.split, entry.place) if labelled else None
                    given = own or split if split in (None, "train") else split
                    yield entry._replace(document=replace(entry.document, split=given)) if given else entry
            except LongdocError as error:
                # A file that cannot be read gives a row with its problem, unless that hides a mistake or loses labels.
                is_mistake = only_tables and (len(parts) == 1 or isinstance(error, records.MissingColumn))
                if is_mistake or (labelled and part.kind in _TABLES) or (len(parts) == 1 and type(error) is TooLarge):
                    raise
                yield Entry(Document(name, "", problem=as_string(str(error), name)), name, part.label)


def _parts(source: str, options: ReadOptions, labelled: bool, stack: ExitStack) -> list[Part]:
    path = expanded(source)
    if source.startswith("hf:"):
        return [Part(File(source.removeprefix("hf:").lstrip("/"), source, path, path), "hub")]
    with parsing(source, "a zip archive" if (is_zip := path.suffix.lower() == ".zip") else "a file or folder"):
        if source != "-" and not (source and path.exists()):
            hint = f" For a Hugging Face data set, write hf:{source}." * (source.count("/") == 1 and not path.suffix)
            raise LongdocError(f"{source or 'An empty path'} was not found.{'' if path.parent.exists() else hint}")
        if source != "-" and path.is_dir():
            output = options.output.resolve() if options.output and options.output.exists() else None
            files = [file for file in _files_in(path, None) if not output or file.path.resolve() != output]
            return _parts_of(path, files, options, labelled)
        if is_zip:
            files = list(_files_in(zipfile.Path(stack.enter_context(zipfile.ZipFile(path))), path))
            tops = {"".join(file.name.partition("/")[:2]) for file in files}  # one folder often holds everything
            top = len(min(tops)) if len(tops) == 1 and min(tops).endswith("/") else 0
            return _parts_of(path, [replace(file, name=file.name[top:]) for file in files], options, labelled)
        file = File("stdin", "Standard input", path, path) if source == "-" else File(path.name, source, path, path)
        if source == "-" or not path.is_file():  # a pipe can be read only once
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
            with copy.open("wb") as target:
                shutil.copyfileobj(sys.stdin.buffer if source == "-" else stack.enter_context(path.open("rb")), target)
            file = replace(file, path=copy, on_disk=copy)
    if (kind := _kind_of(file, options, may_be_table=True)) not in TABLE_READERS and labelled:
        raise LongdocError(f"{file} is one document with no label. Give a table, or a folder for each class. {_KINDS}")
    return [Part(file, kind)]


def _read(part: Part, name: str, options: ReadOptions, labelled: bool) -> Iterator[Entry]:
    if part.kind not in _TABLES and part.kind not in TEXT_EXTRACTORS:
        raise LongdocError(f"{part.file} is of a kind that longdoc does not read. {_KINDS}")
    kind, read = (_TABLES | TEXT_EXTRACTORS)[part.kind]
    with parsing(part.file, kind):
        if part.kind in _TABLES:
            yield from entries(read(part.file, options), name, options, labelled)
        else:
            yield Entry(Document(name, as_string(read(part.file, options.encoding), name)), name, part.label)


def _files_in(folder: Any, archive: Path | None, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[File]:
    """In a fixed order. Links are followed, but not round a loop. In an archive, `folder` is a zipfile.Path."""
    real = () if archive else (folder.resolve(),)
    for path in sorted(folder.iterdir(), key=lambda path: path.name) if set(real).isdisjoint(above) else ():
        if path.is_dir() and not _SYSTEM_FOLDER.fullmatch(path.name):
            yield from _files_in(path, archive, f"{prefix}{path.name}/", (*above, *real))
        elif (path.is_file() or not path.exists()) and not _SYSTEM_FILE.fullmatch(path.name):  # a pipe would never end
            yield File(prefix + path.name, str(path), path, archive or path)


def _kind_of(file: File, options: ReadOptions, may_be_table: bool) -> str:
    """The suffix of the file's format. Names such as 20417, case.2024 and cases.train tell nothing of it."""
    suffix = file.plain_name.suffix
    is_telling = re.fullmatch(r"\.([a-z]\w{,4}|markdown)", suffix) and suffix[1:] not in SPLIT_NAMES
    if suffix in TABLE_READERS or (is_telling and not (suffix == ".txt" and may_be_table)):
        return suffix
    with suppress(Exception), file.open() as stream:  # its reader will say what is wrong
        start = re.sub(rb"\0|^\xef\xbb\xbf|^\xff\xfe|^\xfe\xff", b"", stream.read(10_000)).decode(errors="replace")
        line = re.split("[\r\n]", start := start.lstrip())[0]
        names = {column_key(name.strip(' "')) for name in re.split("[,;\t|]", line)}
        roles = ("text", "label") if suffix else ("text",)  # an essay may open with the word "text"
        signs = {
            ".pdf": start.startswith("%PDF-"),
            ".fasttext": may_be_table and FASTTEXT_LABEL.search(line),
            ".jsonl": may_be_table and suffix != ".txt" and re.match(r'\{\s*"(.*\}\s*\n\s*\{|.{9000})', start),
            ".json": may_be_table and suffix != ".txt" and re.match(r'(\[\s*)?\{\s*"', start),
            ".csv": may_be_table and all(options.column_keys(role) & names for role in roles),
        }
        return next((kind for kind, is_shown in signs.items() if is_shown), ".txt")
    return ".txt"


def _parts_of(root: Path, files: list[File], options: ReadOptions, labelled: bool) -> list[Part]:
    stems = {file.name: stem for file in files if (stem := _SPLIT_STEM.fullmatch(file.plain_name.name))}
    kinds = {file.name: _kind_of(file, options, file.name in stems or len(files) == 1) for file in files}
    splits = _split_folders(kinds)
    has_tables, parts, other_tables, skipped = not TABLE_READERS.keys().isdisjoint(kinds.values()), [], [], []
    shards: dict[str | None, re.Match] = {}
    for file in files:
        kind, stem, folders = kinds[file.name], stems.get(file.name), file.name.split("/")[:-1]
        split = splits.get(folders[0]) if folders else None
        label = next(iter(folders[bool(split) :]), None)
        if kind in TABLE_READERS and (split or stem) and label in (None, "data"):
            if stem and not split and shards.setdefault(split := SPLIT_NAMES[stem[2]], stem).groups() != stem.groups():
                raise LongdocError(f"{root} has two tables for the {split} split: {shards[split][0]} and {file.name}.")
            parts.append(Part(file, kind, split if len(files) > 1 else None))
        elif kind in TABLE_READERS:
            other_tables.append(Part(file, kind))
        elif kind not in _DOCUMENTS or (has_tables and re.match(r"(?i)(readme|licen[cs]e)[^/]*$", file.name)):
            skipped.append(f"{file.name} (not a document that longdoc reads)")
        elif labelled and (not label or (splits and not split)):
            skipped.append(f"{file.name} (not in a {'split' if label else 'class'}'s folder)")
        else:
            parts.append(Part(file, kind, split, label))
    skipped += [f"{one.file.name} (a table that is not named after a split)" for one in other_tables if parts]
    if skipped:
        logger.warning(f"{root}: skipped {some(skipped, 20)}.")
    if not parts and not other_tables:
        layout = f"{'a folder for each class, with ' * labelled}files that end in {', '.join(TEXT_EXTRACTORS)}"
        raise LongdocError(f"{root} holds no documents. It needs {layout}, or tables.")
    parts.sort(key=lambda part: SPLITS.index(part.split or "train") if part.kind in _TABLES else len(SPLITS))
    return parts or other_tables


def _split_folders(kinds: dict[str, str]) -> dict[str, str]:
    """The split of each top folder. Beside other folders, one that holds documents itself is a class: bus, train."""
    folders = {name.partition("/")[0] for name in kinds if "/" in name}
    splits = {name: split for name in folders if (split := split_named(name))}
    flat = {name.partition("/")[0] for name, kind in kinds.items() if name.count("/") == 1 and kind in TEXT_EXTRACTORS}
    are_splits = len(splits) > 1 and "train" in splits.values() and not flat & splits.keys()
    return splits if are_splits or len(splits) == len(folders) else {}
