"""A file's bytes and text, whether it is plain, compressed or in a zip archive, within the limits of size."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import IO, Any

from longdoc.data.readers.options import as_typed
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # no encoding takes more for a character
MAX_WHOLE_FILE_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 7 * MAX_CHARACTERS  # JSON may spell a character as \u0627
MAX_UNPACKED_BYTES = 100_000_000
ORDINARY_COMPRESSION = 20

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK_BYTES = 1 << 16
_NAME_IT = f"Save it as UTF-8, or name its encoding, such as {as_typed('encoding', 'cp1256')}."


class TooLarge(LongdocError):
    """Input past a stated limit."""


@dataclass(frozen=True)
class File:
    name: str  # its path within the folder or archive that the user named, or else its own name
    path: str  # for messages
    size: Callable[[], int]  # as stored
    stored: Callable[[], IO[bytes]]

    def __str__(self) -> str:
        return self.path

    @property
    def plain_name(self) -> PurePath:
        """In lower case, and without a compressor's suffix. pandas' manual has .parquet.gzip for plain Parquet."""
        return PurePath(re.sub(r"(?<=[^/])\.(gz|bz2|xz|gzip)$", "", self.name.lower()))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.stored() as stored, ExitStack() as stack:
            decompress = _DECOMPRESSORS.get(PurePath(self.name.lower()).suffix)
            yield stack.enter_context(decompress(stored)) if decompress else stored

    def content(self, limit: int) -> bytes:
        """All the bytes. A small file can unpack to more than the memory holds, and so can a Word or Excel file."""
        unpacked_limit = max(MAX_UNPACKED_BYTES, ORDINARY_COMPRESSION * self.size())
        limit, content = min(limit, unpacked_limit), io.BytesIO()
        with self.open() as stream:
            while max(self.size(), content.tell()) <= limit and (block := stream.read(1 << 20)):
                content.write(block)
        if max(self.size(), content.tell()) > limit:
            raise TooLarge(f"{self} is too large: the limit for such a file is {limit:,} bytes, once unpacked.")
        if content.getbuffer()[:4] == b"PK\3\4":
            size = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
            if size > unpacked_limit:
                raise TooLarge(f"{self} is too large: it unpacks to {size:,} bytes. The limit is {unpacked_limit:,}.")
        return content.getvalue()

    def lines(self, encoding: str | None) -> Iterator[str]:
        with self.open() as stream, _as_text(stream, self.path, encoding) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                check_length(len(line) // 7 + 1, f"A line of {self}")
                yield line


def check_length(characters: int, name: object) -> None:
    if characters > MAX_CHARACTERS:
        raise TooLarge(f"{name} is past the limit for a document, {MAX_CHARACTERS:,} characters.")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text of `data`, with no byte-order mark, and with every line ending in a line feed."""
    with _as_text(io.BytesIO(data), name, encoding) as text:
        return text.read()


@contextmanager
def _as_text(stream: IO[bytes], name: str, named: str | None) -> Iterator[IO[str]]:
    import chardet

    # ASCII tells nothing of an encoding, so the sample lies round the first block that holds anything else.
    blocks = islice(iter(lambda: stream.read(_BLOCK_BYTES), b""), MAX_UNPACKED_BYTES // _BLOCK_BYTES)
    stream.seek(
        next((max(count - 1, 0) for count, block in enumerate(blocks) if not block.isascii()), 0) * _BLOCK_BYTES
    )
    sample = stream.read(3 * _BLOCK_BYTES)
    stream.seek(0)
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.ALL & ~(chardet.EncodingEra.MAINFRAME | chardet.EncodingEra.LEGACY_REGIONAL),
        exclude_encodings=["mac-latin2", "mac-iceland", "mac-turkish"],  # rare, and mistaken for cp1252
        prefer_superset=True,
        compat_names=False,
    )
    # A byte-order mark outranks the option, so that one code page can be named for a folder of mixed files.
    encoding = named if named and found["encoding"] not in ("utf-8-sig", "utf-16", "utf-32") else found["encoding"]
    if not encoding or (not named and found["confidence"] < 0.001):
        raise LongdocError(f"{name} is not text, has damaged bytes, or mixes two encodings. {_NAME_IT}")
    if not named and not encoding.startswith("utf") and not sample.isascii():
        shown = re.search(r".{,15}[^\0-\x7f].{,25}|$", sample.decode(encoding, "replace"))[0]  # type: ignore[index]
        logger.warning(f"{name} is not UTF-8. It was read as {encoding}, as in {shown!r}. If that is wrong: {_NAME_IT}")
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8" or (not named and encoding == "cp1252" and sample.isascii())
        text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding)
    except LookupError:
        raise LongdocError(f"There is no encoding called {encoding}. Try utf-8, cp1252 or cp1256.") from None
    try:
        yield text
    except UnicodeError as error:
        raise LongdocError(f"{name} is not valid {encoding}: it may have damaged bytes. {_NAME_IT}") from error


@contextmanager
def parsing(file: object, kind: str) -> Iterator[None]:
    """Parsers raise almost any exception on a damaged file."""
    try:
        yield
    except (LongdocError, ImportError):
        raise
    except Exception as error:
        cause = f"it is damaged, locked with a password or of another format ({str(error).rstrip('.')})"
        raise LongdocError(f"{file} cannot be read as {kind}: {getattr(error, 'strerror', None) or cause}.") from error
