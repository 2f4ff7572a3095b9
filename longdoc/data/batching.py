"""What a method reads of a document, and how such readings are dealt into updates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from longdoc.data.chunking import total_length, union
from longdoc.data.text import Span
from longdoc.data.tokens import TokenizedText

Chunk = Sequence[Span]  # the token spans that make one encoder input


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    """Chunks of one document. In training, a reading is one example."""

    text: TokenizedText
    chunks: Sequence[Chunk]
    target: np.ndarray | None = None  # 1 for each of the document's classes, else 0
    vectors: Tensor | None = None  # the chunks as a frozen encoder sees them
    chances: np.ndarray | None = None  # of each chunk being read in an update, where chunks are sampled

    @property
    def token_count(self) -> int:
        return sum(map(total_length, self.chunks))

    def characters(self) -> list[Span]:
        return [self.text.characters(span) for span in union(span for chunk in self.chunks for span in chunk)]

    def one_for_each_chunk(self) -> list[Self]:
        return [replace(self, chunks=[chunk]) for chunk in self.chunks]


Sampler = Callable[[Reading, np.random.Generator], Reading]


@dataclass
class Batch:
    """One process's share of an update."""

    examples: list[Reading]
    weight: float  # of each example's loss, such that the processes' mean gradient is that of the whole update


@dataclass
class Batches:
    """Shuffled updates of `size` examples. They are the same on any number of processes, and after a restart."""

    examples: Sequence[Reading]
    size: int
    seed: int
    sample: Sampler | None
    epoch: Callable[[], int]
    rank: int = 0
    processes: int = 1

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        generator = np.random.default_rng([self.seed, self.epoch()])
        for rows in np.array_split(generator.permutation(len(self.examples)), len(self)):
            update = [self.sample(self.examples[row], generator) if self.sample else self.examples[row] for row in rows]
            share = update[self.rank :: self.processes]
            # A process with no share must still join the gradient exchange.
            weight = self.processes / len(update) if share else 0.0
            yield Batch(share or update[:1], weight)


def inclusion_chances(weights: np.ndarray, count: int) -> np.ndarray:
    """Chances that add up to `count` and follow the positive `weights`, except that none exceeds 1."""
    if len(weights) <= count:
        return np.ones(len(weights))
    certain = np.zeros(len(weights), dtype=bool)
    while True:
        chances = np.where(certain, 1, weights * (count - certain.sum()) / weights[~certain].sum())
        if chances.max() <= 1:
            return chances
        certain |= chances > 1


def sample_chunks(reading: Reading, generator: np.random.Generator) -> Reading:
    """Systematic sampling: each chunk comes with exactly its chance, and the sample is spread over the document."""
    assert reading.chances is not None
    edges = np.floor(np.append(0, reading.chances.cumsum()).round(9) + generator.random())
    taken = np.flatnonzero(np.diff(edges)).tolist()
    return replace(reading, chunks=[reading.chunks[index] for index in taken], chances=reading.chances[taken])


def stratified_share(targets: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark about `share` of the rows, spread evenly over their label sets: at least one, and never all."""
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    by_label = shuffled[np.lexsort(targets[shuffled].T)]
    count = min(max(round(share * len(targets)), 1), len(targets) - 1)
    marked = np.zeros(len(targets), dtype=bool)
    marked[by_label[((np.arange(count) + 0.5) * len(targets) / count).astype(int)]] = True
    return marked
