"""What predicts: texts in, scores out. A model may hold other models, as a blend does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from longdoc.data.corpus import Task
from longdoc.data.text import Span
from longdoc.models.lexicon import Lexicon


class Scores(NamedTuple):
    logits: np.ndarray  # [documents, classes], before calibration
    read: list[list[Span]]  # the characters that were read of each document


@dataclass
class State:
    """All that a model folder keeps of a model. None of it can hold code."""

    settings: dict[str, Any] = field(default_factory=dict)  # plain JSON, kept in the manifest
    files: dict[str, str] = field(default_factory=dict)  # text files, by name
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    members: dict[str, Model] = field(default_factory=dict)  # each is kept in a folder of that name


class Model(ABC):
    task: Task

    @abstractmethod
    def score(self, texts: Sequence[str]) -> Scores: ...

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, task: Task, state: State) -> Self: ...

    def lexicon(self) -> Lexicon | None:
        """The weights of words, where the model has any."""
        return None

    def held(self) -> Sequence[Model]:
        """The models within this one."""
        return ()

    def has_encoder(self) -> bool:
        return any(member.has_encoder() for member in self.held())

    def run_on(self, device: str | None, precision: str | None, batch_tokens: int | None) -> None:
        """Take to the hardware, by default the best there is. A model with no encoder stays on the CPU."""
        for member in self.held():
            member.run_on(device, precision, batch_tokens)
