"""Bytes to text."""

import codecs
import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from longdoc.data.readers.options import as_typed
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_MARKS = {  # UTF-32 comes first, because its mark starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LIKELY_CODE_PAGES = ["cp1252", "cp1256"]  # among all code pages, the guess is often wrong on a short text
_BLOCK_BYTES = 1 << 20
_NAME_IT = f"Save it as UTF-8, or name its encoding, such as {as_typed('encoding', 'cp1256')}."


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text of `data`, with no byte-order mark, and with every line ending in a line feed."""
    with open_text(io.BytesIO(data), name, encoding) as handle:
        return handle.read()


@contextmanager
def open_text(raw: BinaryIO, name: str, encoding: str | None) -> Iterator[TextIO]:
    """`decode` as a stream, which closes `raw` when it ends."""
    with raw:
        start = raw.read(1024)
        raw.seek(0)
        # A mark outranks the option, so that one code page can be named for a folder of mixed files.
        encoding = next((marked for mark, marked in _MARKS.items() if start.startswith(mark)), encoding)
        if encoding is None and start.count(0) > len(start) // 20:
            raise LongdocError(f"{name} is not text, or it is UTF-16 with no byte-order mark. {_NAME_IT}")
        encoding = encoding or _unmarked_encoding(raw, name)
        raw.seek(0)
        try:
            handle = io.TextIOWrapper(raw, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
        except LookupError:
            raise LongdocError(f"There is no encoding called {encoding}. Try utf-8, cp1252 or cp1256.") from None
        try:
            yield handle
        except UnicodeError as error:
            raise LongdocError(f"{name} is not valid {encoding}. {_NAME_IT}") from error


def _unmarked_encoding(raw: BinaryIO, name: str) -> str:
    sample = _first_block_that_is_not_utf8(raw)
    if sample is None:
        return "utf-8"
    as_utf8 = sample.decode(errors="replace")
    if sum(not character.isascii() for character in as_utf8) > 2 * as_utf8.count("\ufffd"):
        raise LongdocError(f"{name} is UTF-8 with damaged bytes, or mixes two encodings. Save it again as UTF-8.")

    from charset_normalizer import from_bytes

    telling_words = b" ".join(word for word in sample.split() if not word.isascii())
    guess = from_bytes(telling_words, cp_isolation=_LIKELY_CODE_PAGES, threshold=10, preemptive_behaviour=False).best()
    if guess is None:
        raise LongdocError(f"The encoding of {name} is not known. {_NAME_IT}")
    logger.warning(
        f"{name} is not UTF-8. It was read as {guess.encoding}, which gives {str(guess)[:40]!r}. "
        f"If that is wrong, set {as_typed('encoding', 'NAME')}."
    )
    return guess.encoding


def _first_block_that_is_not_utf8(raw: BinaryIO) -> bytes | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    while block := raw.read(_BLOCK_BYTES):
        try:
            decoder.decode(block, final=len(block) < _BLOCK_BYTES)
        except UnicodeDecodeError:
            return block + raw.read(_BLOCK_BYTES)
    return None
