"""What a method reads of a document, and how such examples are dealt into batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from longdoc.data.chunking import total_length, union
from longdoc.data.text import Span
from longdoc.data.tokens import TokenizedText

if TYPE_CHECKING:
    from torch import Tensor

Chunk = Sequence[Span]  # the token spans that make one encoder input
PLACE_FEATURES = 4
DOCUMENTS_AT_ONCE = 32  # when nothing is learnt from them


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """Chunks of one document."""

    text: TokenizedText
    chunks: Sequence[Chunk]
    target: np.ndarray | None = None  # 1 for each of the document's classes, else 0
    vectors: Tensor | None = None  # the chunks as a frozen encoder sees them
    inclusion: np.ndarray | None = None  # each chunk's probability of being read in an update, if chunks are sampled
    weights: np.ndarray | None = None  # of each chunk's loss, if chunks learn alone: [chunks, 1] or [chunks, labels]

    @property
    def token_count(self) -> int:
        return sum(map(total_length, self.chunks))

    def characters(self) -> list[Span]:
        return [self.text.characters(span) for span in union(span for chunk in self.chunks for span in chunk)]

    def only(self, rows: slice) -> Self:
        return replace(self, chunks=self.chunks[rows], weights=None if self.weights is None else self.weights[rows])

    def sampled(self, generator: np.random.Generator) -> Self:
        """Systematic sampling: each chunk comes with exactly its probability, and the sample is spread evenly."""
        if self.inclusion is None:
            return self
        edges = np.floor(np.append(0, self.inclusion.cumsum()).round(9) + generator.random())
        taken = np.flatnonzero(np.diff(edges)).tolist()
        return replace(self, chunks=[self.chunks[index] for index in taken], inclusion=self.inclusion[taken])


def places(examples: Sequence[Example]) -> np.ndarray:
    """For each chunk: whether it opens its document, whether it closes it, and how far in it starts.

    The last is given as a share, and as the logarithm of its tokens, which tells the first few sentences apart.
    """
    spans = [(*chunk[0], max(len(example.text), 1)) for example in examples for chunk in example.chunks]
    start, end, length = np.array(spans).T
    return np.column_stack([start == 0, end == length, start / length, np.log1p(start / 32)]).astype(np.float32)


def one_for_each_chunk(documents: Sequence[Example]) -> list[Example]:
    return [document.only(slice(row, row + 1)) for document in documents for row in range(len(document.chunks))]


def targets_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.target for example in examples])


@dataclass
class Batch:
    """One process's share of a step."""

    examples: Sequence[Example]
    weight: float = 1.0  # of each example's loss, such that the processes' mean gradient is that of the whole update


@dataclass
class TrainingBatches:
    """Shuffled updates of `size` examples. They are the same on any number of processes, and after a restart."""

    examples: Sequence[Example]
    size: int
    seed: int
    epoch: Callable[[], int]
    rank: int
    processes: int

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        generator = np.random.default_rng([self.seed, self.epoch()])
        for rows in np.array_split(generator.permutation(len(self.examples)), len(self)):
            update = [self.examples[row].sampled(generator) for row in rows]
            own = update[self.rank :: self.processes]
            # A process with no share must still join the gradient exchange.
            yield Batch(own, self.processes / len(update)) if own else Batch(update[:1], 0.0)


@dataclass
class EvaluationBatches:
    """Each document once, dealt to the processes in turn. All take as many steps, so a last batch can be empty."""

    examples: Sequence[Example]
    rank: int
    processes: int

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / (self.processes * DOCUMENTS_AT_ONCE))

    def __iter__(self) -> Iterator[Batch]:
        own = self.examples[self.rank :: self.processes]
        return (Batch(own[step * DOCUMENTS_AT_ONCE : (step + 1) * DOCUMENTS_AT_ONCE]) for step in range(len(self)))


def inclusion_probabilities(weights: np.ndarray, count: int) -> np.ndarray:
    """They add up to `count` and follow the positive `weights`, except that none exceeds 1."""
    if len(weights) <= count:
        return np.ones(len(weights))
    certain = np.zeros(len(weights), dtype=bool)
    while True:
        inclusion = np.where(certain, 1, weights * (count - certain.sum()) / weights[~certain].sum())
        if inclusion.max() <= 1:
            return inclusion
        certain |= inclusion > 1


def stratified_share(targets: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark about `share` of the rows, spread evenly over their label sets: at least one, and never all."""
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    by_label = shuffled[np.lexsort(targets[shuffled].T)]
    count = min(max(round(share * len(targets)), 1), len(targets) - 1)
    marked = np.zeros(len(targets), dtype=bool)
    marked[by_label[((np.arange(count) + 0.5) * len(targets) / count).astype(int)]] = True
    return marked
