"""Several models, with their scores added in fixed proportions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from longdoc.data.chunking import union
from longdoc.data.corpus import Task
from longdoc.models.base import Model, Scores, State
from longdoc.models.lexicon import Lexicon


@dataclass
class Blend(Model):
    task: Task
    members: dict[str, Model]
    weights: dict[str, float]

    def score(self, texts: Sequence[str]) -> Scores:
        scores = [member.score(texts) for member in self.members.values()]
        read = [union(span for one in scores for span in one.read[row]) for row in range(len(texts))]
        return Scores(self.combine([one.logits for one in scores]), read)

    def combine(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(logits, axis=-1) @ np.array([self.weights[name] for name in self.members], dtype=np.float32)

    def lexicon(self) -> Lexicon | None:
        found = next(filter(None, (member.lexicon() for member in self.members.values())), None)
        return found and replace(found, partial=True)

    def state(self) -> State:
        return State({"weights": self.weights}, members=self.members)

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        return cls(task, state.members, {name: float(state.settings["weights"][name]) for name in state.members})

    def held(self) -> Sequence[Model]:
        return list(self.members.values())
