"""The passages that most support a prediction: each passage that the model read is classified alone."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from longdoc.data.chunking import capped, joined
from longdoc.data.text import Span, sentence_starts, word_starts

SHORTEST, LONGEST = 30, 100  # words in a passage
_LONGEST_CHARACTERS = 1500  # for text with few spaces


def passages(text: str, read: Sequence[Span], language: str) -> Iterator[Span]:
    """Runs of whole sentences within what was read, with no white space at their ends."""
    for start, end in read:
        piece = text[start:end]
        words = np.append(word_starts(piece), len(piece))
        cuts = np.unique([0, *np.searchsorted(words, sentence_starts(piece, language)), len(words) - 1])
        spans = [(int(words[first]), int(words[last])) for first, last in joined(cuts, SHORTEST, LONGEST)]
        for first, last in capped(spans, _LONGEST_CHARACTERS):
            if content := piece[first:last].strip():
                position = start + piece.index(content, first)
                yield position, position + len(content)


def strongest(text: str, spans: Sequence[Span], log_odds: dict[str, np.ndarray], count: int) -> list[dict[str, Any]]:
    """`log_odds` holds each passage's for each predicted label. The labels take turns, best passage first."""
    rankings = [
        [(label, index) for index in np.argsort(-odds, kind="stable")[:count]] for label, odds in log_odds.items()
    ]
    chosen = [pair for turn in zip(*rankings, strict=True) for pair in turn][:count]
    return [
        {
            "start": spans[index][0],
            "end": spans[index][1],
            "text": text[slice(*spans[index])],
            "score": float(special.expit(log_odds[label][index])),
            "label": label,
        }
        for label, index in chosen
    ]
