"""Refuse oversized and damaged files quickly, and by name."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

MAX_TEXT_BYTES = 4 * MAX_CHARACTERS  # no encoding takes more for a character
MAX_WHOLE_FILE_BYTES = 1_000_000_000  # PDF, Word and JSON files are loaded whole
MAX_LINE_CHARACTERS = 7 * MAX_CHARACTERS  # JSON may spell a character as \u0627
MAX_UNPACKED_BYTES = 100_000_000
ORDINARY_COMPRESSION = 20


def check_size(path: Path, limit: int) -> None:
    size = path.stat().st_size
    if size > limit:
        raise LongdocError(
            f"{path} is too large: {size:,} bytes. The limit is {limit:,} bytes for such a file, "
            f"and {MAX_CHARACTERS:,} characters for a document."
        )


def check_unpacked_size(path: Path) -> None:
    """Word and Excel files are zip archives, and a small one can unpack to more than the memory holds."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limit = max(MAX_UNPACKED_BYTES, ORDINARY_COMPRESSION * path.stat().st_size)
    if size > limit:
        raise LongdocError(f"{path} is too large: it unpacks to {size:,} bytes, and the limit is {limit:,}.")


def bounded_lines(handle: TextIO, name: str) -> Iterator[str]:
    while line := handle.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise LongdocError(f"A line of {name} is too long. The limit for a document is {MAX_CHARACTERS:,}.")
        yield line


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Parsers of binary formats raise almost any exception on a damaged file."""
    try:
        yield
    except (LongdocError, PermissionError):
        raise
    except Exception as error:
        raise LongdocError(
            f"{path} cannot be read as {kind}: it is damaged, locked with a password or of another format ({error})."
        ) from error
