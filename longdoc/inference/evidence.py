"""The passages that most support each predicted label, and the words in them that tell."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
from scipy import special

from longdoc.data.text import Span
from longdoc.inference.model_folder import SavedModel
from longdoc.inference.sentences import Passages
from longdoc.models.lexicon import Lexicon

Passage = dict[str, Any]

_MOST_WORDS, _FEWEST_WORDS = 100, 20  # between these, a passage is a quarter of its document
_MOST_CHARACTERS = 4000  # for text with endless words or gaps
_CORE = 0.6  # of a passage is scored, and the rest is context
_TELLING = 0.25  # of the largest weight in a passage
_MOST_TELLING = 12  # terms of a passage
_SENTENCE_END = re.compile(r"""[.!?؟؛।]["'”)\]]*\s+|[。！？]\s*|\n\s*\n\s*""")


def passages(
    saved: SavedModel, lexicon: Lexicon | None, text: str, read: Sequence[Span], columns: list[int], count: int
) -> list[Passage]:
    """Up to `count` passages for each of the classes in `columns`. They take turns, so every label's best is early."""
    if not columns or not read:
        return []
    words = lexicon and WeightedText(text[: read[-1][1]], lexicon)
    if words and not words.lexicon.partial:
        rankings = [words.ranked(column) for column in columns]
    else:
        by_sentence = Passages(text, read, saved.model.task.language)
        if not by_sentence.sentences:
            return []
        logits = saved.model.score([text[start:end] for start, end in by_sentence.sentences]).logits
        rankings = [by_sentence.ranked(odds) for odds in saved.calibrator.log_odds(logits).T[columns]]

    def described(column: int, ranking: Iterator[tuple[int, int, float]]) -> Iterator[Passage]:
        for start, end, score in islice(ranking, count):
            passage = {"start": start, "end": end, "text": text[start:end], "score": float(special.expit(score))}
            telling = words.telling(start, end, column) if words else []
            yield passage | {"label": saved.model.task.classes[column], "telling_words": telling}

    return list(filter(None, chain.from_iterable(zip_longest(*map(described, columns, rankings, strict=True)))))


class WeightedText:
    """A text's tokens, and what a lexicon makes of them. Nothing is classified again, so this costs little."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon = text, lexicon
        tokens = lexicon.rules.tokens(text)
        self._starts, self._ends = tokens.starts, tokens.ends
        # Every run between white space counts as a word at least, so a passage is no longer by that measure either.
        counted = tokens.is_word | tokens.after_space
        counted[1:] &= ~(tokens.after_space[:-1] & ~tokens.is_word[:-1]) | tokens.after_space[1:]  # "a" is one word
        self._firsts = np.append(np.flatnonzero(counted), len(counted))  # each word's first token
        self._places = np.flatnonzero(tokens.is_word | lexicon.punctuation)  # the tokens that the lexicon reads
        self._word_at = np.maximum(counted.cumsum()[self._places] - 1, 0)
        known = tokens.normalized if lexicon.punctuation else [tokens.normalized[at] for at in self._places.tolist()]
        self._terms = lexicon.terms_at(known)
        self._length = len(self._firsts) - 1
        self._size = min(max(self._length // 4, _FEWEST_WORDS), _MOST_WORDS)
        self._core = int(_CORE * self._size)

    @cached_property
    def _windows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each use of a term, and the first and last window in which it is that term's first use."""
        kinds, places = np.nonzero(self._terms >= 0)
        terms, at = np.divmod(np.sort(self._terms[kinds, places] * self._length + self._word_at[places]), self._length)
        after_earlier = np.append(0, (at[:-1] + 1) * (terms[1:] == terms[:-1]))[: len(at)]
        return terms, np.maximum(after_earlier, at - self._core + 1), at

    def ranked(self, column: int) -> Iterator[tuple[int, int, float]]:
        """Passages that do not overlap, by the summed weight of the distinct terms in their core."""
        if not self._length:
            return
        terms, first, last = self._windows
        weights, size = self.lexicon.weights(column)[terms], self._length + 1
        totals = (np.bincount(first, weights, size) - np.bincount(last + 1, weights, size)).cumsum(dtype=float)
        totals = totals[: max(self._length - self._core + 1, 1)]
        strength = np.bincount(last, np.square(np.maximum(weights, 0)), self._length) + 1e-12
        taken = [(0, 0), (self._length, self._length)]
        while np.isfinite(score := totals[best := int(totals.argmax())]):
            lowest = max(end for _, end in taken if end <= best)
            highest = min(start for start, _ in taken if start > best)
            start, end = self._around(best, strength[best : best + self._core], lowest, highest)
            taken.append((start, end))
            totals[max(start - self._core + 1, 0) : end] = -np.inf
            yield *self._trimmed(start, end, best + int(strength[best : best + self._core].argmax())), float(score)

    def _around(self, best: int, strength: np.ndarray, lowest: int, highest: int) -> Span:
        """The words of a passage that holds the core, and is centred on its weight as far as it can be."""
        centred = best + round(strength @ np.arange(len(strength)) / strength.sum()) - self._size // 2
        start = min(max(centred, best + self._core - self._size), best, highest - self._size)
        return max(start, lowest), min(max(start, lowest) + self._size, highest)

    def _trimmed(self, first: int, last: int, strongest: int) -> Span:
        """The characters of these words, less the stubs of sentences at either end."""
        start, end = int(self._starts[self._firsts[first]]), int(self._ends[self._firsts[last] - 1])
        key = int(self._starts[self._firsts[strongest]])
        if end - start > _MOST_CHARACTERS:
            start = max(start, key - _MOST_CHARACTERS // 2)
            return start, min(end, start + _MOST_CHARACTERS)
        stub, breaks = (end - start) // 6, list(_SENTENCE_END.finditer(self.text, max(start - 4, 0), end + 1))
        if breaks and last < self._length and max(end - stub, key + 1) <= breaks[-1].start():
            end = min(end, breaks[-1].start() + len(breaks[-1][0].rstrip()))
        if breaks and first and breaks[0].end() <= min(start + stub, key):
            start = max(start, breaks[0].end())
        return start, end

    def telling(self, start: int, end: int, column: int) -> list[dict[str, Any]]:
        """The words between these characters that speak most for a class, with weights relative to the strongest."""
        first, last = np.searchsorted(self._places, np.searchsorted(self._starts, [start, end]))
        terms, places = self._terms[:, first:last], self._places[first:last]
        if not len(places):
            return []
        weights = self.lexicon.weights(column)[terms]
        weights[1, -1:] = 0  # that pair runs on past the end
        weights = np.maximum(weights[0] + np.convolve(weights[1], [0.5, 0.5])[:-1], 0)  # a pair's words share it
        if not weights.any():
            return []
        chosen = np.argsort(-weights, kind="stable")[:_MOST_TELLING]
        chosen = np.sort(chosen[weights[chosen] >= _TELLING * weights[chosen[0]]])
        spans = self._starts[places[chosen]].tolist(), np.minimum(self._ends[places[chosen]], end).tolist()
        return [
            {"start": left, "end": right, "weight": round(weight, 2)}
            for left, right, weight in zip(*spans, (weights[chosen] / weights.max()).tolist(), strict=True)
            if self.text[left].isalnum()
        ]
