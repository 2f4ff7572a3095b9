"""Evidence from any model: the runs of sentences that, each classified alone, favour a label most."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from longdoc.data.chunking import capped, joined
from longdoc.data.text import Span, sentence_starts
from longdoc.data.words import WORDS

PASSAGE_WORDS = 50  # a passage ends with the sentence that reaches this, or a quarter of a short document
_SHORTEST_SENTENCE = 8
_LONGEST_WORD = 15  # characters; text with few words, such as a table of signs, is measured by this


def sentences(text: str, read: Span, language: str) -> Iterator[Span]:
    """Those of one stretch that was read, with no white space at their ends. Short ones are joined, long ones cut."""
    piece = text[slice(*read)]
    words, openings = WORDS.starts(piece), sentence_starts(piece, language)
    edges = np.append(words if len(words) else [0], len(piece))
    firsts = np.searchsorted(words, openings)  # the first word of each sentence
    edges[firsts] = openings  # a quotation mark goes with the sentence that it opens
    edges[[0, -1]] = 0, len(piece)
    cuts = np.unique([0, *firsts, len(edges) - 1])
    spans = [(int(edges[first]), int(edges[last])) for first, last in joined(cuts, _SHORTEST_SENTENCE, PASSAGE_WORDS)]
    for first, last in capped(spans, PASSAGE_WORDS * _LONGEST_WORD):
        if content := piece[first:last].strip():
            start = read[0] + piece.index(content, first)
            yield start, start + len(content)


class Passages:
    """A passage may begin at any sentence, so that none of the text's own is cut in two by a fixed grid."""

    def __init__(self, text: str, read: Sequence[Span], language: str) -> None:
        stretches = [list(sentences(text, span, language)) for span in read]
        self.sentences = [sentence for stretch in stretches for sentence in stretch]
        texts = (text[start:end] for start, end in self.sentences)
        self._sizes = np.array([max(WORDS.count(one), len(one) / _LONGEST_WORD) for one in texts])
        self._before = np.append(0, self._sizes.cumsum())
        self._runs: list[Span] = []  # of sentences
        self._stretch_ends = np.cumsum([0, *map(len, stretches)]).tolist()
        size = np.clip(self._before[-1] / 4, _SHORTEST_SENTENCE, PASSAGE_WORDS)
        for first, last in pairwise(self._stretch_ends):
            ends = np.searchsorted(self._before, self._before[first:last] + size).tolist()
            runs = [(start, end) for start, end in enumerate(ends, first) if end <= last]
            self._runs += runs or [(first, last)] * (last > first)

    def ranked(self, log_odds: np.ndarray) -> Iterator[tuple[int, int, float]]:
        """By their sentences' mean log-odds, skipping any that overlap a better one. Then come the gaps left."""
        totals = np.append(0, (log_odds * self._sizes).cumsum())
        free = np.ones(len(self.sentences), dtype=bool)
        lowest = np.inf  # a gap never outscores a whole passage
        for runs in (lambda: self._runs, lambda: self._gaps(free)):
            firsts, lasts = np.array(runs(), dtype=int).reshape(-1, 2).T
            means = (totals[lasts] - totals[firsts]) / (self._before[lasts] - self._before[firsts])
            for index in np.argsort(-means, kind="stable"):
                first, last = firsts[index], lasts[index]
                if free[first:last].all():
                    free[first:last], lowest = False, min(lowest, means[index])
                    yield self.sentences[first][0], self.sentences[last - 1][1], lowest

    def _gaps(self, free: np.ndarray) -> list[Span]:
        edges = sorted({*self._stretch_ends, *np.flatnonzero(np.diff(free, prepend=False, append=False)).tolist()})
        return [(first, last) for first, last in pairwise(edges) if free[first]]
