"""A cheap model, and a slower one that is asked only about the documents that the first is unsure of."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from longdoc.data.corpus import Task
from longdoc.models.base import Model, Scores, State
from longdoc.models.lexicon import Lexicon


@dataclass(frozen=True)
class Gate:
    """Which documents go on to the second model, and how the two models' scores are added for them."""

    first_weight: np.ndarray  # each of these has a value for each class
    second_weight: np.ndarray
    bias: np.ndarray
    offset: np.ndarray  # added to the first model's logits, it puts their decision at a tie, or for each label at 0
    margin: np.ndarray  # one number: a decision that is at least this clear stands

    def unsure(self, first: np.ndarray, multilabel: bool) -> np.ndarray:
        return margins(first + self.offset, multilabel) < self.margin

    def combine(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.first_weight * first + self.second_weight * second + self.bias


def margins(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    """How far each document is from another decision."""
    if multilabel:
        return np.abs(logits).min(1)
    return np.diff(np.partition(logits, -2, axis=1)[:, -2:], axis=1)[:, 0]


@dataclass
class Cascade(Model):
    task: Task
    first: Model
    second: Model
    gate: Gate

    def score(self, texts: Sequence[str]) -> Scores:
        """The first model reads all of a document, so the second adds nothing to what was read."""
        logits, read = self.first.score(texts)
        if len(unsure := np.flatnonzero(self.gate.unsure(logits, self.task.multilabel))):
            second = self.second.score([texts[row] for row in unsure.tolist()]).logits
            logits[unsure] = self.gate.combine(logits[unsure], second)
        return Scores(logits, read)

    def lexicon(self) -> Lexicon | None:
        return self.first.lexicon()

    def state(self) -> State:
        return State(arrays=asdict(self.gate), members={"first": self.first, "second": self.second})

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        return cls(task, state.members["first"], state.members["second"], Gate(**state.arrays))

    def held(self) -> Sequence[Model]:
        return self.first, self.second
