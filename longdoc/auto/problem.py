"""The labels and the folds that every expert shares, and what an expert gives back."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from longdoc.data.corpus import Task
from longdoc.data.splits import fold_numbers
from longdoc.models.experts.expert import Expert
from longdoc.training.base import TrainingData

_PARTS = 20
_MANY_DOCUMENTS = 5000  # past this, three folds are as telling as five
_MOST_HELD_OUT, _MOST_SCORES = 20_000, 10_000_000  # documents, and documents times classes


class OutOfTime(Exception):
    """An expert would not finish before its deadline."""


class Learnt(NamedTuple):
    expert: Expert  # from all documents
    scores: np.ndarray  # [held-out documents, classes], each by an expert that learnt without that document


@dataclass(frozen=True)
class Problem:
    task: Task
    targets: np.ndarray  # [documents, classes]
    parts: np.ndarray  # small folds, for the solvers to which more folds cost nothing
    folds: np.ndarray  # each is several parts; -1 for documents that are never held out
    seed: int
    deadline: float = math.inf  # by time.perf_counter()

    @classmethod
    def of(cls, data: TrainingData, seed: int) -> Self:
        """A group, or a set of near-copies, stays in one part. With dates, parts and folds are blocks of time."""
        parts, (documents, classes) = fold_numbers(data.documents, _PARTS, seed), data.targets.shape
        count, wanted = parts.max() + 1, min(_MOST_HELD_OUT, _MOST_SCORES // classes)
        if documents > wanted:  # one fold then holds enough documents to weigh the experts by
            folds = np.where(parts >= count - max(round(count * min(wanted / documents, 0.25)), 1), 0, -1)
        else:
            wide = 3 if documents > _MANY_DOCUMENTS else 5
            folds = parts * wide // count if any(document.date for document in data.documents) else parts % wide
        return cls(data.task, data.targets, parts, folds, seed)

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.flatnonzero(self.folds >= 0)

    @cached_property
    def labels(self) -> np.ndarray:
        """The columns of `targets` that must be learnt. Of two classes, the second's score gives the first's."""
        return self.targets[:, 1:] if self.targets.shape[1] == 2 and not self.task.multilabel else self.targets

    def each(self, count: int, done: int = 0, total: int | None = None) -> Iterator[int]:
        """Count equal steps, after `done` of `total`. Give up once their pace shows that time will run out."""
        started, total = time.perf_counter(), total or count
        for step in range(count):
            now = time.perf_counter()
            pace = (now - started) / step if step > count // 10 else 0.0
            if now + pace * (total - done - step) > self.deadline:
                raise OutOfTime
            yield step
