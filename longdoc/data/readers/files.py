"""A file's bytes and text, whether it is plain, compressed or in a zip archive, within the limits of size."""

import bz2
import gzip
import io
import logging
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import IO, Any

import chardet

from longdoc.data.readers.options import as_typed
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError, TooLarge

logger = logging.getLogger(__name__)

MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # no encoding takes more for a character
MAX_WHOLE_FILE_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 7 * MAX_CHARACTERS  # JSON may spell a character as \u0627
MAX_UNPACKED_BYTES = 100_000_000
ORDINARY_COMPRESSION = 20

_DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_BLOCK_BYTES = 1 << 16
_ERAS = chardet.EncodingEra.ALL & ~(chardet.EncodingEra.MAINFRAME | chardet.EncodingEra.LEGACY_REGIONAL)
_RARE = ["mac-latin2", "mac-iceland", "mac-turkish", "cp737"]  # Western text is mistaken for these
_NAME_IT = f"save it as UTF-8, or name its encoding, such as {as_typed('encoding', 'cp1256')}."


@dataclass(frozen=True)
class File:
    name: str  # its path within the folder or archive that the user named, or else its own name
    shown: str  # for messages
    path: Any  # a pathlib.Path, or a zipfile.Path
    on_disk: Path  # the file itself, or its archive

    def __str__(self) -> str:
        return self.shown

    @property
    def plain_name(self) -> PurePath:
        """In lower case, and without a compressor's suffix. pandas' manual has .parquet.gzip for plain Parquet."""
        return PurePath(re.sub(r"(?<=[^/])\.(gz|bz2|xz|gzip)$", "", self.name.lower()))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        decompress = _DECOMPRESSORS.get(self.name.lower().rpartition(".")[2], lambda stored: stored)
        with self.path.open("rb") as stored, decompress(stored) as stream:
            yield stream

    def content(self, limit: int) -> bytes:
        """All the bytes. A small file can unpack to more than the memory holds, and so can a Word or Excel file."""
        stored = self.on_disk.stat().st_size
        unpacked_limit = max(MAX_UNPACKED_BYTES, ORDINARY_COMPRESSION * stored)
        limit = min(limit, unpacked_limit)
        with self.open() as stream:
            is_plain = isinstance(stream, io.BufferedReader)
            if (is_plain and stored > limit) or len(content := stream.read(-1 if is_plain else limit + 1)) > limit:
                raise TooLarge(f"{self} is too large: the limit for this file is {limit:,} bytes, once unpacked.")
        members = zipfile.ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK\3\4") else []
        if (size := sum(member.file_size for member in members)) > unpacked_limit:
            raise TooLarge(f"{self} is too large: it unpacks to {size:,} bytes. The limit is {unpacked_limit:,}.")
        return content

    def lines(self, encoding: str | None) -> Iterator[str]:
        with self.open() as stream, _as_text(stream, self, encoding) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise TooLarge(f"{self} has a line past the limit for a document, {MAX_CHARACTERS:,} characters.")
                yield line


def decode(data: bytes, name: object, encoding: str | None = None) -> str:
    """The text of `data`, with no byte-order mark, and with every line ending in a line feed."""
    with _as_text(io.BytesIO(data), name, encoding) as text:
        return text.read()


@contextmanager
def _as_text(stream: IO[bytes], name: object, named: str | None) -> Iterator[IO[str]]:
    # ASCII tells nothing of an encoding, so the sample starts at the first block that holds anything else.
    blocks = islice(iter(lambda: stream.read(_BLOCK_BYTES), b""), MAX_UNPACKED_BYTES // _BLOCK_BYTES)
    first = next(blocks, b"")
    sample = next((block + next(blocks, b"") for block in chain([first], blocks) if not block.isascii()), first)
    stream.seek(0)
    encoding = _encoding(sample, name, named)
    try:
        yield io.TextIOWrapper(stream, encoding)
    except UnicodeError as error:
        raise LongdocError(
            f"{name} is not valid {encoding}: it may have damaged bytes. To read it, {_NAME_IT}"
        ) from error


def _encoding(sample: bytes, name: object, named: str | None) -> str:
    """A byte-order mark outranks the option, so that one code page can be named for a folder of mixed files."""
    text = sample.decode(errors="replace")
    # Text that is mostly UTF-8 is never guessed at: one damaged byte would garble all the rest.
    is_utf8 = len(text) - len(text.encode("ascii", "ignore")) >= 3 * text.count("\ufffd")
    if is_utf8 and "\0" not in text and "\x1b$" not in text:  # UTF-16 and ISO-2022 can pass for it
        return "utf-8-sig" if text.startswith("\ufeff") else named or "utf-8"
    found = chardet.detect(sample, encoding_era=_ERAS, exclude_encodings=_RARE, prefer_superset=True)["encoding"]
    if not (encoding := named if named and found not in ("UTF-8-SIG", "UTF-16", "UTF-32") else found):
        raise LongdocError(f"{name} is not text. If it should be, {_NAME_IT}")
    if not named and not encoding.lower().startswith("utf") and not sample.isascii():
        shown = re.findall(r".{,15}[^\0-\x7f].{,25}|$", sample.decode(encoding, "replace"))[0]
        logger.warning(f"{name} is not UTF-8. It was read as {encoding}, as in {shown!r}. If that is wrong, {_NAME_IT}")
    return encoding


@contextmanager
def parsing(file: object, kind: str) -> Iterator[None]:
    """Parsers raise almost any exception on a damaged file."""
    try:
        yield
    except LongdocError, ImportError:
        raise
    except Exception as error:
        cause = f"it is damaged, locked with a password or of another format ({str(error).rstrip('.')})"
        cause = "it needs a password. Open it, and save a copy without one" if "password" in str(error) else cause
        raise LongdocError(f"{file} cannot be read as {kind}: {getattr(error, 'strerror', None) or cause}.") from error
