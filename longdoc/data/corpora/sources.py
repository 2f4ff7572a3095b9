"""Reading a corpus from a folder or an archive, and caching the documents parsed from it."""

import inspect
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import pyarrow as pa
from filelock import FileLock
from pyarrow import feather
from tqdm import tqdm

from longdoc.data.corpus import Document
from longdoc.errors import LongdocError
from longdoc.storage import atomic, cache_folder, digest

Wanted = Callable[[PurePosixPath], bool]


def members(source: Path, wanted: Wanted) -> Iterator[tuple[PurePosixPath, bytes]]:
    """The path and content of each wanted file. The path has three parts or more. Nothing is unpacked to disk."""

    def path_of(name: str) -> PurePosixPath:
        return PurePosixPath("/", source.name, name.lstrip("/"))

    def is_wanted(name: str) -> bool:
        hidden = any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
        return not hidden and wanted(path_of(name))

    try:
        files = _read(source, is_wanted)
        for name, content in tqdm(files, desc=f"Reading {source.name}", unit=" files", leave=False, disable=None):
            yield path_of(name), content
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        reason = str(error).partition("\n")[0]
        raise LongdocError(f"{source} cannot be read ({reason}). Remove it and get a new copy.") from error


def parsed(parse: Callable[..., Iterable[Document]], source: Path, *options: object) -> list[Document]:
    """The documents of `parse(source, *options)` in order of id. They are cached until the source or parser changes."""
    code = Path(inspect.getfile(parse)).read_text(encoding="utf-8")
    path = cache_folder("corpora") / f"{digest([parse.__name__, code, options, _stamps(source)])}.arrow"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            documents = sorted(parse(source, *options), key=lambda document: document.id)
            if not documents:
                raise LongdocError(f"{source} holds no documents in the layout of this data set: see docs/datasets.md.")
            with atomic(path) as draft:
                table = pa.Table.from_pylist([asdict(document) for document in documents])
                feather.write_feather(table, draft, compression="uncompressed")
            return documents
    try:
        rows = feather.read_table(path, memory_map=True).to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise LongdocError(f"The cached corpus {path} is damaged. Run `longdoc cache clear`.") from error
    return [Document(**row | {"labels": tuple(row["labels"])}) for row in rows]


def utf8_or(code_page: str, content: bytes) -> str:
    """Decode a corpus whose only other encoding is known. A guess could change with a library's version."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode(code_page, errors="replace")


def _read(source: Path, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    if source.is_dir():
        for file in _files(source):
            if is_wanted(name := file.relative_to(source).as_posix()):
                yield name, file.read_bytes()
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir() and is_wanted(entry.filename):
                    yield entry.filename, zipped.read(entry)
    else:
        with tarfile.open(source) as archive:
            for member in archive:
                if not member.issym() and is_wanted(member.name) and (stream := archive.extractfile(member)):
                    yield member.name, stream.read()


def _files(source: Path) -> list[Path]:
    walk = os.walk(source, followlinks=True)
    return [Path(folder, name) for folder, _, names in walk for name in names] if source.is_dir() else [source]


def _stamps(source: Path) -> list[tuple[str, int, int]]:
    return sorted((str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in _files(source.resolve()))
