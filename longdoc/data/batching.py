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

    @property
    def token_count(self) -> int:
        return sum(map(total_length, self.chunks))

    def characters(self) -> list[Span]:
        return [self.text.characters(span) for span in union(span for chunk in self.chunks for span in chunk)]

    def one_for_each_chunk(self) -> list[Self]:
        return [replace(self, chunks=[chunk]) for chunk in self.chunks]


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
    epoch: Callable[[], int]
    rank: int = 0
    processes: int = 1

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        order = np.random.default_rng([self.seed, self.epoch()]).permutation(len(self.examples))
        for update in np.array_split(order, len(self)):
            share = update[self.rank :: self.processes]
            # A process with no share must still join the gradient exchange.
            weight = self.processes / len(update) if len(share) else 0.0
            yield Batch([self.examples[index] for index in (share if len(share) else update[:1])], weight)


def stratified_share(targets: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark about `share` of the rows, spread evenly over their label sets: at least one, and never all."""
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    by_label = shuffled[np.lexsort(targets[shuffled].T)]
    count = min(max(round(share * len(targets)), 1), len(targets) - 1)
    marked = np.zeros(len(targets), dtype=bool)
    marked[by_label[((np.arange(count) + 0.5) * len(targets) / count).astype(int)]] = True
    return marked
