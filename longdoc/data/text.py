"""Plain-text operations that need no tokenizer: the limit of size, and sentences."""

import re
from collections.abc import Iterator

import numpy as np
import sentencex
from numpy.typing import NDArray

from longdoc.errors import TooLarge

Span = tuple[int, int]  # start, and one past the end
Positions = NDArray[np.integer]

MAX_CHARACTERS = 20_000_000  # about six times War and Peace
ARABIC_MARKS = "[\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]"  # diacritics, tatweel

_SENTENCE_BLOCK = 20_000  # sentencex is quadratic in a paragraph full of quotes
_ARABIC_SEMICOLON = re.compile("؛\\s+")
_SPACE_AS_STOP = re.compile(r"(?<=[\u0e01-\u0e45\u0e47-\u0e4e\u0e81-\u0ecd])\s+(?=[\u0e01-\u0e44\u0e81-\u0ec4])")
_ARABIC_TITLE = re.compile(r"(?:^|[\s.])و?[دأاصم]\.\s*$")  # one-letter abbreviations, such as د. for "Dr."


def checked_text(text: str, name: str) -> str:
    """Refuse a text past the size limit, and replace lone surrogates one for one, so that offsets hold."""
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"{name} has {len(text):,} characters. The limit for a document is {MAX_CHARACTERS:,}.")
    try:
        text.encode()  # many times quicker than searching
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def blocks(text: str, size: int, separators: tuple[str, ...]) -> Iterator[Span]:
    """Spans of at most `size` characters that cover the text, each cut before the best separator near its end."""
    start = 0
    while len(text) - start > size:
        found = (text.rfind(separator, start + size // 2, start + size) for separator in separators)
        end = next((position for position in found if position >= 0), start + size)
        yield start, end
        start = end
    yield start, len(text)


def sentence_starts(text: str, language: str) -> Positions:
    """The character offset of each sentence, in order."""
    starts = {match.end() for match in _ARABIC_SEMICOLON.finditer(text)}
    if language in ("th", "lo"):  # they have no full stop, and a space between letters ends a sentence or clause
        starts.update(match.end() for match in _SPACE_AS_STOP.finditer(text))
    for start, end in blocks(text, _SENTENCE_BLOCK, ("\n", " ")):
        for sentence in sentencex.get_sentence_boundaries(language, text[start:end]):
            position = start + sentence["start_index"]
            if not _ARABIC_TITLE.search(text, max(position - 6, 0), position):
                starts.add(position)
    return np.array(sorted(starts), dtype=np.int64)
