"""How long the documents are, and how much of them truncation would lose."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from longdoc.data.words import WORDS

CountTokens = Callable[[list[str]], list[int]]

_SAMPLE_CHARACTERS = 8_000_000  # a few seconds of tokenising


@dataclass(frozen=True)
class Spread:
    shortest: int
    median: int
    percentile_95: int
    longest: int
    bands: dict[str, float]  # the share of documents in each band of Premasiri et al. (2023), Table 1


@dataclass(frozen=True)
class Truncation:
    max_tokens: int
    documents_cut: float  # a share
    tokens_lost: float  # a share
    documents_counted: int  # the others' tokens are estimated from their characters


@dataclass(frozen=True)
class Lengths:
    words: Spread
    tokens: Spread | None
    truncation: Truncation | None


def measure_lengths(texts: Sequence[str], count_tokens: CountTokens | None, max_tokens: int) -> Lengths:
    words = _spread(np.array([WORDS.count(text) for text in texts]))
    if count_tokens is None:
        return Lengths(words, None, None)
    characters = np.array([len(text) for text in texts])
    order = random.Random(0).sample(range(len(texts)), len(texts))
    sample = order[: np.searchsorted(characters[order].cumsum(), _SAMPLE_CHARACTERS) + 1]
    counted = count_tokens([texts[position] for position in sample])
    tokens = np.rint(characters * (sum(counted) / characters[sample].sum())).astype(int)
    tokens[sample] = counted
    lost = np.maximum(tokens - max_tokens, 0)
    truncation = Truncation(max_tokens, float((lost > 0).mean()), float(lost.sum() / max(tokens.sum(), 1)), len(sample))
    return Lengths(words, _spread(tokens), truncation)


def _spread(lengths: NDArray[np.integer]) -> Spread:
    bands = {
        "under 512": lengths < 512,
        "512 to 4,096": (lengths >= 512) & (lengths <= 4096),
        "over 4,096": lengths > 4096,
    }
    shortest, median, high, longest = (round(value) for value in np.percentile(lengths, [0, 50, 95, 100]))
    return Spread(shortest, median, high, longest, {name: float(inside.mean()) for name, inside in bands.items()})
