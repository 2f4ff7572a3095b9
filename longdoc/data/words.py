"""What a word is, in every script, and which spellings of it count as the same."""

import sys
import unicodedata
from functools import cache
from itertools import accumulate
from typing import Annotated, Literal, NamedTuple

import numpy as np
import regex
from icu4py.breakers import WordBreaker
from numpy.typing import NDArray
from pydantic import AfterValidator

from longdoc.config.settings import Section
from longdoc.data.text import ARABIC_MARKS, Positions

Codes = NDArray[np.uint32]  # a text's code points
Mask = NDArray[np.bool_]  # a value for each character

INVISIBLE = r"\p{Default_Ignorable_Code_Point}"  # zero-width and direction marks, soft hyphens, variation selectors

# As in Unicode's word boundaries (UAX 29), a word runs on over the point of 3.14, an underscore, and the apostrophe
# of "don't". An elision before a vowel ends one: l'homme is two words.
_JOINTS = r"[.,٫٬'’_](?:(?<=\d[.,٫٬])(?=\d)|(?<=[^\W_]_)(?=[^\W_])|(?<=[^\W_]['’])(?=\p{L})(?!(?i:[aeiouhàâéèêîôùû])))"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces between words, and ICU has dictionaries for them.
_UNSPACED = r"[\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}\p{Han}\u3040-\u30ff\uff66-\uff9f]"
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
        _compiled(pattern)
    except regex.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from error
    return pattern


Pattern = Annotated[str, AfterValidator(_checked_pattern)]


class Tokens(NamedTuple):
    """Words, line breaks and punctuation marks, with their offsets in the text as it was given."""

    normalized: list[str]
    starts: Positions
    ends: Positions
    is_word: Mask
    after_space: Mask  # it is visible, and follows white space or begins the text


class WordRules(Section):
    """What a model does to text. It is saved with the model, so that a later default cannot change its scores.

    A word is a run of letters. Each pattern matches one character.
    """

    normalization: Literal["nfkc_casefold", "lowercase"] = "nfkc_casefold"
    strip_arabic_marks: bool = True
    letters: Pattern = r"[\p{L}\p{M}\p{N}]"  # with their vowel signs and accents, and digits
    joints: Pattern | None = _JOINTS  # what counts as a letter only among certain neighbours
    unspaced: Pattern = _UNSPACED  # scripts with no spaces
    unspaced_words: Literal["dictionary", "characters"] = "dictionary"
    counting: Literal["words", "spaces"] = "words"  # with spaces, `count`, `starts` and `first` go by white space alone

    def normalize(self, text: str) -> str:
        """One spelling for all that are equivalent. Offsets into the result do not point into `text`."""
        if text.isascii():
            return text.lower()
        if self.normalization == "lowercase":
            return self._without_marks(text).lower()
        text = _compiled(INVISIBLE).sub("", text).replace("\xa0", " ")  # NFKC is many times quicker with nothing to do
        text = self._without_marks(unicodedata.normalize("NFKC", text)).casefold()
        for spelling, usual in _RESPELT.items():
            if spelling[-1] in text:  # one character is found far sooner than two
                text = text.replace(spelling, usual)
        return text

    def split(self, text: str, punctuation: bool = False) -> list[str]:
        """The normalised words. With `punctuation`, each line break and each other visible character is a token too."""
        text = self.normalize(text)
        codes = _codes(text)
        inside, begins = self._words(text, codes)
        if punctuation:
            _add_singles(~inside & _matches(r"[\S\n]", codes), inside, begins)
        spaced = np.where(inside, codes, ord(" "))
        if len(touching := np.flatnonzero(begins[1:] & inside[:-1])):
            spaced = np.insert(spaced, touching + 1, ord(" "))
        return list(filter(None, _text(spaced).split(" "))) if punctuation else _text(spaced).split()

    def tokens(self, text: str) -> Tokens:
        """As `split` with punctuation, but the text is cut before it is normalised, so that offsets hold."""
        codes = _codes(text)
        if not text.isascii() and (invisible := _matches(INVISIBLE, codes)).any():
            kept = np.flatnonzero(~invisible)
            found = self.tokens(_text(codes[kept]))
            return found._replace(starts=kept[found.starts], ends=kept[found.ends - 1] + 1)
        inside, begins = self._words(text, codes)
        letters = inside.copy()
        _add_singles(~inside & _matches(r"[\S\n]", codes), inside, begins)
        last = inside.copy()
        last[:-1] &= begins[1:] | ~inside[1:]
        starts, ends = np.flatnonzero(begins), np.flatnonzero(last) + 1
        tabbed = np.full(inside.sum() + len(starts), ord("\t"), dtype="<u4")  # normalising can add spaces
        tabbed[np.arange(len(tabbed) - len(starts)) + begins[inside].cumsum()] = codes[inside]
        after_space = _run_starts(inside & (codes != ord("\n")))[starts]
        return Tokens(self.normalize(_text(tabbed)).split("\t")[1:], starts, ends, letters[starts], after_space)

    def starts(self, text: str) -> Positions:
        """The character offset of each word in `text` as it was given."""
        codes = _codes(text)
        if self.counting == "spaces":
            return np.flatnonzero(_run_starts(~np.strings.isspace(codes.view("<U1"))))
        if text.isascii() or not (invisible := _matches(INVISIBLE, codes)).any():
            return np.flatnonzero(self._words(text, codes)[1])
        kept = np.flatnonzero(~invisible)
        return kept[self.starts(_text(codes[kept]))]

    def count(self, text: str) -> int:
        return len(self.starts(text))

    def first(self, text: str, count: int | None) -> str:
        """The text before word number `count + 1`. None is all of it."""
        if count is None or len(text) <= count:
            return text
        enough = count + 50  # where a text is cut can change its last few words
        starts = self.starts(text[: 10 * enough])
        if len(starts) < enough and len(text) > 10 * enough:
            starts = self.starts(text)
        return text if len(starts) <= count else text[: starts[count]].rstrip()

    def _words(self, text: str, codes: Codes) -> tuple[Mask, Mask]:
        """Which characters are inside a word, and which begin one."""
        inside = _matches(self.letters, codes)
        if self.joints:
            inside[[joint.start() for joint in _compiled(self.joints).finditer(text, concurrent=False)]] = True
        begins = _run_starts(inside)
        if text.isascii() or not (unspaced := _matches(self.unspaced, codes)).any():
            return inside, begins
        if self.unspaced_words == "characters":
            _add_singles(unspaced, inside, begins)
            return inside, begins
        cuts = np.zeros(len(text) + 1, dtype=bool)
        for start, end in np.flatnonzero(np.diff(unspaced, prepend=False, append=False)).reshape(-1, 2).tolist():
            pieces = WordBreaker(text[start:end], "")  # its own offsets count UTF-16 units
            cuts[list(accumulate(map(len, pieces), initial=start))] = True
        return inside, begins | (cuts[:-1] & inside)

    def _without_marks(self, text: str) -> str:
        return _compiled(ARABIC_MARKS).sub("", text) if self.strip_arabic_marks else text


WORDS = WordRules()  # for text that belongs to no model


def _codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


def _text(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


def _matches(pattern: str, codes: Codes) -> Mask:
    """Looking characters up in a table is several times quicker than searching the text."""
    return _table(pattern).take(codes)


@cache
def _table(pattern: str) -> Mask:
    table = np.zeros(sys.maxunicode + 1, dtype=bool)
    for run in regex.finditer(f"(?:{pattern})+", _text(np.arange(len(table), dtype="<u4"))):
        table[run.start() : run.end()] = True
    return table


def _run_starts(inside: Mask) -> Mask:
    begins = inside.copy()
    begins[1:] &= ~inside[:-1]
    return begins


def _add_singles(singles: Mask, inside: Mask, begins: Mask) -> None:
    """Make each of these characters a word of its own."""
    inside |= singles
    begins |= singles
    begins[1:] |= singles[:-1] & inside[1:]
