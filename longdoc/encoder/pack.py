"""Packs: several encoder inputs laid end to end, with no padding."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

QUERY_BLOCK = 128  # queries that share one stretch of keys in window attention
_SHORT = 32  # tokens; segments up to this long are padded together


def within_budget(sizes: Sequence[int], budget: int, *, padded: bool = False) -> Iterator[slice]:
    """Cut a list into runs of at most `budget` tokens. An item larger than that stands alone.

    With `padded`, sizes must be descending, and each item counts as much as the first of its run.
    """
    start = total = 0
    for index, size in enumerate(sizes):
        if index > start and total + (sizes[start] if padded else size) > budget:
            yield slice(start, index)
            start, total = index, 0
        total += sizes[start] if padded else size
    if sizes:
        yield slice(start, len(sizes))


class Pack:
    """Where each segment lies. It is worked out on the host, so no step waits for the device."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths = list(lengths)
        self.device = device
        self.longest = max(lengths)
        self._bounds = np.concatenate([[0], np.cumsum(lengths)])
        # Neighbours of equal length share one attention call, as (how many, length).
        self.runs = [(len(list(run)), length) for length, run in groupby(lengths)]
        self._windows: dict[tuple[int, bool], tuple[Tensor, Tensor, Tensor, Tensor]] = {}

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)

    @cached_property
    def bounds(self) -> Tensor:
        return self._tensor(self._bounds.astype(np.int32))

    @cached_property
    def firsts(self) -> Tensor:
        return self._tensor(self._bounds[:-1])

    @cached_property
    def segments(self) -> Tensor:
        return self._tensor(np.repeat(np.arange(len(self.lengths)), self.lengths))

    @cached_property
    def positions(self) -> Tensor:
        return self._tensor(np.arange(self._bounds[-1]) - np.repeat(self._bounds[:-1], self.lengths))

    def by_run(self, tokens: Tensor) -> list[Tensor]:
        """[tokens, ...] as one [segments, length, ...] view for each run."""
        pieces = tokens.split([count * length for count, length in self.runs])
        return [piece.unflatten(0, run) for piece, run in zip(pieces, self.runs, strict=True)]

    @cached_property
    def buckets(self) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """A few padded batches, each of segments whose lengths are within a factor of two.

        Gives each batch's token rows and its mask of real tokens, and each token's row among the batches' outputs.
        """
        lengths = np.array(self.lengths)
        sizes = np.ceil(np.log2(lengths.clip(_SHORT)))
        batches, sources = [], []
        for size in np.unique(sizes):
            starts, ends = self._bounds[:-1][sizes == size, None], self._bounds[1:][sizes == size, None]
            rows = starts + np.arange((ends - starts).max())
            batches.append((self._tensor(np.minimum(rows, ends - 1)), self._tensor(rows < ends)[:, None, None]))
            sources.append(np.where(rows < ends, rows, self._bounds[-1]).ravel())  # padding sorts last
        return batches, self._tensor(np.concatenate(sources).argsort()[: self._bounds[-1]])

    def sum(self, tokens: Tensor) -> Tensor:
        """[tokens, width] to [segments, width]."""
        return tokens.new_zeros(len(self.lengths), tokens.shape[1]).index_add(0, self.segments, tokens)

    def mean(self, tokens: Tensor) -> Tensor:
        return self.sum(tokens) / self.bounds.diff()[:, None]

    def softmax(self, scores: Tensor) -> Tensor:
        """[tokens, columns], within each segment."""
        lowest = scores.new_full((len(self.lengths), scores.shape[1]), -torch.inf)
        peaks = lowest.scatter_reduce(0, self.segments[:, None].expand_as(scores), scores.detach(), "amax")
        weights = (scores - peaks[self.segments]).exp()
        return weights / self.sum(weights).index_select(0, self.segments)

    def window(self, reach: int, sees_first: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each block's query rows, key rows and additive mask, and each token's row among the blocks' outputs."""
        if (reach, sees_first) not in self._windows:
            spans = zip(self._bounds[:-1], self._bounds[1:], strict=True)
            blocks = np.array([(row, *span) for span in spans for row in range(span[0], span[1], QUERY_BLOCK)])
            row, start, end = blocks.T[:, :, None]
            queries = row + np.arange(QUERY_BLOCK)
            kept = np.flatnonzero(queries < end)
            queries = np.minimum(queries, end - 1)
            keys = row + np.arange(-reach, QUERY_BLOCK + reach)
            inside = (keys >= (start + 1 if sees_first else start)) & (keys < end)
            query_rows, key_rows = self._tensor(queries), self._tensor(np.clip(keys, start, end - 1))
            near = (query_rows[:, :, None] - key_rows[:, None, :]).abs() <= reach
            seen = near & self._tensor(inside)[:, None, :]
            if sees_first:
                key_rows = torch.cat([self._tensor(start.copy()), key_rows], dim=1)
                seen = torch.nn.functional.pad(seen, (1, 0), value=True)
            mask = torch.where(seen, 0.0, -torch.inf)[:, None]
            self._windows[reach, sees_first] = query_rows, key_rows, mask, self._tensor(kept)
        return self._windows[reach, sees_first]
