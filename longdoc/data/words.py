"""What a word is, in every script, and which spellings of it count as the same."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Annotated, Literal

import numpy as np
import regex
from icu4py.breakers import WordBreaker
from pydantic import AfterValidator

from longdoc.config.settings import Section
from longdoc.data.text import ARABIC_MARKS, Positions

INVISIBLE = r"\p{Default_Ignorable_Code_Point}"  # zero-width and direction marks, soft hyphens, variation selectors

# Unicode's word characters (UTS 18), which include vowel signs and accents. As in UAX 29, a word runs on over the
# point of 3.14 and the apostrophe of "don't", but an elision before a vowel ends one: l'homme is two words.
_INSIDE = rf"[\w\p{{N}}{INVISIBLE}]"
_JOINT = r"[.,٫٬．](?<=\d.)\d|['’＇](?![aeiouhàâéèêîôùûAEIOUHÀÂÉÈÊÎÔÙÛ])\p{L}"
WORD = rf"[\p{{L}}\p{{N}}]{_INSIDE}*+(?:(?:{_JOINT}){_INSIDE}*+)*+"

# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces between words, and ICU has dictionaries for them.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
_RESPELT = {
    "’": "'",
    "ı": "i",  # Turkish pairs I with ı and İ with i, and other languages I with i, so all four are one letter
    "i\u0307": "i",
    "\u0e4d\u0e32": "\u0e33",  # NFKC takes this Thai vowel and its Lao twin apart, but the dictionaries have them whole
    "\u0ecd\u0eb2": "\u0eb3",
}

_compiled = cache(regex.compile)


def _checked_pattern(pattern: str) -> str:
    try:
        groups = _compiled(pattern).groups
    except regex.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from error
    if groups:
        raise ValueError("a word pattern cannot have capturing groups")
    return pattern


Pattern = Annotated[str, AfterValidator(_checked_pattern)]


class WordRules(Section):
    """What a model does to text. It is saved with the model, so that a later default cannot change its scores."""

    normalization: Literal["nfkc_casefold", "lowercase"] = "nfkc_casefold"
    strip_arabic_marks: bool = True
    pattern: Pattern = WORD
    counting_pattern: Pattern | None = None  # for `count`, `starts` and `first`, where it differs from `pattern`
    dictionaries: bool = True  # divide the matches that are in a script with no spaces

    def normalize(self, text: str) -> str:
        """One spelling for all that are equivalent. Offsets into the result do not point into `text`."""
        if text.isascii():
            return text.lower()
        if self.normalization == "lowercase":
            return self._without_marks(text).lower()
        text = unicodedata.normalize("NFKC", _compiled(INVISIBLE).sub("", text))
        text = self._without_marks(text).casefold()
        for spelling, usual in _RESPELT.items():
            text = text.replace(spelling, usual)
        return text

    def split(self, text: str, punctuation: bool = False) -> list[str]:
        """The normalised words. With `punctuation`, each other character that is not a space is a token too."""
        text = self.normalize(text)
        matches = _compiled(rf"{self.pattern}|\S" if punctuation else self.pattern).findall(text)
        if not self._needs_dictionary(text):
            return matches
        return [word for match in matches for _, word in _divided(match)]

    def count(self, text: str) -> int:
        if self._needs_dictionary(text):
            return sum(1 for _ in self._starts(text))
        return _compiled(self.counting_pattern or self.pattern).subn("", text)[1]  # builds no list of words

    def starts(self, text: str) -> Positions:
        """The character offset of each word in `text` as it was given."""
        return np.fromiter(self._starts(text), dtype=np.int64)

    def first(self, text: str, count: int | None) -> str:
        """The text before word number `count + 1`. None is all of it."""
        end = None if count is None or len(text) <= count else next(islice(self._starts(text), count, None), None)
        return text if end is None else text[:end].rstrip()

    def _starts(self, text: str) -> Iterator[int]:
        matches = _compiled(self.counting_pattern or self.pattern).finditer(text)
        if not self._needs_dictionary(text):
            return map(regex.Match.start, matches)
        return (match.start() + offset for match in matches for offset, _ in _divided(match[0]))

    def _needs_dictionary(self, text: str) -> bool:
        return self.dictionaries and not text.isascii() and _UNSPACED.search(text) is not None

    def _without_marks(self, text: str) -> str:
        return re.sub(ARABIC_MARKS, "", text) if self.strip_arabic_marks else text


def _divided(match: str) -> Iterator[tuple[int, str]]:
    """The words of a run of letters, each with its offset in the run."""
    if len(match) == 1 or not _UNSPACED.search(match):
        yield 0, match
        return
    offset = 0
    for piece in WordBreaker(match, ""):  # its own offsets count UTF-16 units
        if piece[0].isalnum():
            yield offset, piece
        offset += len(piece)


WORDS = WordRules()  # for text that belongs to no model
