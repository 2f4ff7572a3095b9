"""Words are found once, and every sparse expert takes its counts from them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Self

import numpy as np
from scipy import sparse

LONGEST_PHRASE = 3  # words
_PIECE_SIZES = (3, 4, 5)  # characters
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_WORD = 30  # characters that are cut into pieces; the rest of such a word is seldom language
_MOST_TERMS = 400_000  # of each kind: those in most documents
_SAMPLE_WORDS = 12_000_000  # phrases and pieces are chosen from this much text, which bounds memory
_MOST_CELLS_FOR_PIECES = 8_000_000  # distinct words of each text, summed; their pieces take ten times the memory
_BLOCK_WORDS = 2_000_000


@dataclass(frozen=True)
class WordSequences:
    """The words of some texts, end to end."""

    distinct: list[str]
    ids: np.ndarray  # into `distinct`
    bounds: np.ndarray  # text i has ids[bounds[i] : bounds[i + 1]]

    @classmethod
    def of(cls, texts: Iterable[str], split: Callable[[str], list[str]]) -> Self:
        numbers: dict[str, int] = defaultdict(count().__next__)
        rows = [np.fromiter(map(numbers.__getitem__, words), np.int32, len(words)) for words in map(split, texts)]
        return cls(list(numbers), np.concatenate([np.zeros(0, np.int32), *rows]), np.cumsum([0, *map(len, rows)]))

    def sample(self) -> WordSequences:
        """Evenly spaced texts, with about _SAMPLE_WORDS words at most."""
        return self.take(range(0, len(self.bounds) - 1, max(-(-len(self.ids) // _SAMPLE_WORDS), 1)))

    def take(self, texts: Sequence[int]) -> WordSequences:
        """`texts` are distinct positions, in order."""
        if len(texts) == len(self.bounds) - 1:
            return self
        rows = [self.ids[self.bounds[text] : self.bounds[text + 1]] for text in texts]
        return WordSequences(self.distinct, np.concatenate(rows), np.cumsum([0, *map(len, rows)]))

    @cached_property
    def counts(self) -> sparse.csr_array:
        """[texts, distinct words]"""
        return count_spans(self.ids, self.bounds[:-1], self.bounds[1:], len(self.distinct))


@dataclass(frozen=True)
class Vocabulary:
    """The terms that a model knows. Each is in two training documents or more, so none belongs to one alone."""

    words: list[str]
    phrases: list[np.ndarray]  # sorted keys of pairs, then of triples: see `_phrase_keys`
    pieces: np.ndarray  # sorted hashes of character n-grams within words

    @classmethod
    def learn(cls, sequences: WordSequences) -> Self:
        words = [sequences.distinct[index] for index in _shared(holders(sequences.counts))]
        sample, phrases = sequences.sample(), []
        word_at = shorter = _numbered(sample.distinct, words)[sample.ids]
        documents = len(sample.bounds) - 1
        document_at = np.repeat(np.arange(documents), np.diff(sample.bounds))
        for length in range(2, LONGEST_PHRASE + 1):
            keys = _phrase_keys(shorter, word_at, sample.bounds, length, len(words))
            once_in_each = _distinct((keys * documents + document_at)[keys >= 0]) // documents
            found, counts = np.unique(once_in_each, return_counts=True)
            phrases.append(found[_shared(counts)])
            shorter = _positions(phrases[-1], keys)
        pieces = np.zeros(0, dtype=np.int64)
        if sequences.counts.nnz <= _MOST_CELLS_FOR_PIECES:
            keys, bounds = _piece_keys(sample.distinct)
            pieces, columns = np.unique(keys, return_inverse=True)
            cut = count_spans(columns, bounds[:-1], bounds[1:], len(pieces))
            pieces = pieces[_shared(holders(sample.counts @ cut))]
        return cls(words, phrases, pieces)

    @cached_property
    def sizes(self) -> list[int]:
        """How many terms of each length in words."""
        return [len(self.words), *map(len, self.phrases)]

    @cached_property
    def word_numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}


class Counts:
    """Counts of a vocabulary's terms in some texts. Each kind is counted when an expert first asks for it."""

    def __init__(self, vocabulary: Vocabulary, sequences: WordSequences) -> None:
        self.vocabulary, self.sequences = vocabulary, sequences
        self.starts, self.ends = sequences.bounds[:-1], sequences.bounds[1:]
        self._term_at: dict[int, np.ndarray] = {}
        self._whole: dict[int, sparse.csr_array] = {}

    def term_at(self, length: int) -> np.ndarray:
        """At each word, the number of the term of this many words that starts there, or -1."""
        if length not in self._term_at:
            vocabulary, sequences = self.vocabulary, self.sequences
            if length == 1:
                known = [vocabulary.word_numbers.get(word, -1) for word in sequences.distinct]
                self._term_at[1] = np.array(known, dtype=np.int32)[sequences.ids]
            else:
                shorter, word_at = self.term_at(length - 1), self.term_at(1)
                found = self._term_at[length] = np.empty_like(word_at)
                for block in _blocks(self.ends - self.starts):
                    bounds = sequences.bounds[block.start : block.stop + 1]
                    part = slice(bounds[0], bounds[-1])
                    keys = _phrase_keys(shorter[part], word_at[part], bounds - bounds[0], length, len(vocabulary.words))
                    found[part] = _positions(vocabulary.phrases[length - 2], keys)
        return self._term_at[length]

    def whole(self, length: int) -> sparse.csr_array:
        """[texts, terms of this many words]"""
        if length not in self._whole:
            self._whole[length] = self._count(self.starts, self.ends, length)
        return self._whole[length]

    def terms(self, longest: int) -> sparse.csr_array:
        """[texts, terms of up to this many words]"""
        return sparse.hstack([self.whole(length) for length in range(1, longest + 1)], format="csr")

    def within(self, starts: np.ndarray, ends: np.ndarray, longest: int) -> sparse.csr_array:
        """[spans, terms of up to this many words] that start in each span of words."""
        return sparse.hstack([self._count(starts, ends, length) for length in range(1, longest + 1)], format="csr")

    @cached_property
    def pieces(self) -> sparse.csr_array:
        """[texts, pieces]. Each distinct word is cut up once, and words that the vocabulary lacks have pieces too."""
        known, (keys, bounds) = self.vocabulary.pieces, _piece_keys(self.sequences.distinct)
        of_words = count_spans(_positions(known, keys), bounds[:-1], bounds[1:], len(known))
        # Views share these indices, so they must be sorted before any library sorts them in place.
        return (of_words.T.tocsr() @ self.sequences.counts.T.tocsr()).T.tocsr()

    def _count(self, starts: np.ndarray, ends: np.ndarray, length: int) -> sparse.csr_array:
        return count_spans(self.term_at(length), starts, ends, self.vocabulary.sizes[length - 1])


def count_spans(columns: np.ndarray, starts: np.ndarray, ends: np.ndarray, width: int) -> sparse.csr_array:
    """[spans, width]: how often each column's number stands in each span of `columns`. -1 counts for nothing."""
    parts = []
    for block in _blocks(ends - starts):
        sizes = (ends - starts)[block]
        rows = np.repeat(np.arange(len(sizes)), sizes)
        found = columns[np.arange(len(rows)) + (starts[block] - np.cumsum(sizes) + sizes)[rows]]
        cells, counts = np.unique((rows << 32 | found)[found >= 0], return_counts=True)
        bounds = np.searchsorted(cells, np.arange(len(sizes) + 1) << 32).astype(np.int32)
        content = counts.astype(np.float32), (cells & 0xFFFFFFFF).astype(np.int32), bounds
        parts.append(sparse.csr_array(content, shape=(len(sizes), width)))
    return sparse.vstack(parts, format="csr") if len(parts) > 1 else parts[0]


def holders(counts: sparse.csr_array) -> np.ndarray:
    """How many rows have each column."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def _blocks(sizes: np.ndarray) -> Iterator[slice]:
    """Runs of spans with about _BLOCK_WORDS words each."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BLOCK_WORDS)) + 1
    return (slice(start, end) for start, end in pairwise([0, *cuts.tolist(), len(sizes)]))


def _shared(documents: np.ndarray) -> np.ndarray:
    """The positions, in order, of the terms to keep."""
    commonest = np.argsort(-documents, kind="stable")[:_MOST_TERMS]
    return np.sort(commonest[documents[commonest] >= 2])


def _numbered(words: Sequence[str], known: Sequence[str]) -> np.ndarray:
    numbers = {word: number for number, word in enumerate(known)}
    return np.array([numbers.get(word, -1) for word in words], dtype=np.int32)


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_counts=True)[0]  # with counts it sorts, which is many times quicker than hashing


def _phrase_keys(shorter: np.ndarray, word_at: np.ndarray, bounds: np.ndarray, length: int, words: int) -> np.ndarray:
    """At each word: the number of the term that is one word shorter, times `words`, plus that of the last word."""
    last = np.full(len(word_at), -1, dtype=np.int64)
    last[: max(len(last) - length + 1, 0)] = word_at[length - 1 :]
    for back in range(1, length):  # no phrase runs on into the next text
        last[(bounds - back)[bounds >= back]] = -1
    return np.where((shorter >= 0) & (last >= 0), shorter.astype(np.int64) * words + last, -1)


def _positions(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key stands among the sorted known ones, or -1."""
    positions = np.full(len(keys), -1, dtype=np.int32)
    if len(known):
        order = np.flatnonzero(keys >= 0)
        order = order[np.argsort(keys[order])]  # searching in order keeps to the processor's cache
        nearest = np.searchsorted(known, keys[order]).clip(max=len(known) - 1)
        positions[order] = np.where(known[nearest] == keys[order], nearest, -1)
    return positions


def _piece_keys(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A 63-bit hash of each character n-gram of each word between spaces, and each word's bounds among them."""
    padded = [f" {word[:_LONGEST_WORD]} " for word in words]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), dtype="<u4").astype(np.uint64)
    lengths = np.array(list(map(len, padded)), dtype=int)
    room = np.repeat(lengths.cumsum(), lengths) - np.arange(len(codes))  # from each character to the end of its word
    hashes, by_size = np.zeros_like(codes), []
    for size in range(1, _PIECE_SIZES[-1] + 1):
        hashes = (hashes + np.roll(codes, 1 - size) + np.uint64(1)) * _MIXER
        hashes ^= hashes >> np.uint64(32)
        if size in _PIECE_SIZES:
            by_size.append((hashes >> np.uint64(1)).astype(np.int64))
    keys = np.stack(by_size, axis=1)[room[:, None] >= _PIECE_SIZES]
    return keys, np.cumsum([0, *(lengths[:, None] + 1 - _PIECE_SIZES).clip(0).sum(1)])
