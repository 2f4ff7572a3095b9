"""The views that an encoder's vectors of chunks give of a document, and the model that adds up experts on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from longdoc.data.chunking import union
from longdoc.data.corpus import Task
from longdoc.data.text import Span
from longdoc.models.base import Model, Scores, State
from longdoc.models.experts.expert import Expert, Features, experts_in, state_of, total_scores, unit_rows
from longdoc.models.neural import NeuralModel

CHUNK_WORDS = 96
CHUNK_TOKENS = 256  # few chunks reach this, and those are cut
_LONGEST_CHUNK = 4000  # characters, so that a text of endless words is not tokenised whole

# From the chunks' vectors, in the order of the text, and each document's bounds among them.
VIEWS: dict[str, Callable[[np.ndarray, np.ndarray], Features]] = {
    "mean": lambda vectors, bounds: Features(unit_rows(np.add.reduceat(vectors, bounds[:-1]))),
    "first": lambda vectors, bounds: Features(vectors[bounds[:-1]]),
    "last": lambda vectors, bounds: Features(vectors[bounds[1:] - 1]),
    "chunks": Features,
}


def all_chunks(text: str, encoder: NeuralModel) -> list[Span]:
    """Equal runs of words. They come first, last, and then ever more finely spread, so that any prefix is a sample."""
    words = encoder.word_rules.starts(text)
    count = max(-(-len(words) // CHUNK_WORDS), 1)
    cuts = [0, *words[np.arange(1, count) * len(words) // count].tolist(), len(text)]
    order = sorted(range(count), key=lambda index: (0 < index < count - 1, f"{index:032b}"[::-1]))
    return [(cuts[index], min(cuts[index + 1], cuts[index] + _LONGEST_CHUNK)) for index in order]


@dataclass
class FrozenModel(Model):
    task: Task
    encoder: NeuralModel
    most_chunks: int  # of a document
    centre: np.ndarray  # the mean vector of the training chunks
    experts: dict[str, Expert]

    def score(self, texts: Sequence[str]) -> Scores:
        spans = [sorted(all_chunks(text, self.encoder)[: self.most_chunks]) for text in texts]
        chunks = [text[start:end] for text, own in zip(texts, spans, strict=True) for start, end in own]
        vectors, bounds = unit_rows(self.encoder.vectors(chunks) - self.centre), np.cumsum([0, *map(len, spans)])
        return Scores(total_scores(self.experts, lambda view: VIEWS[view](vectors, bounds)), list(map(union, spans)))

    def state(self) -> State:
        state = state_of(self.experts)
        settings, arrays = state.settings | {"most_chunks": self.most_chunks}, state.arrays | {"centre": self.centre}
        return replace(state, settings=settings, arrays=arrays, members={"encoder": self.encoder})

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        encoder = state.members["encoder"]
        assert isinstance(encoder, NeuralModel)
        return cls(task, encoder, state.settings["most_chunks"], state.arrays["centre"], experts_in(state))

    def held(self) -> Sequence[Model]:
        return [self.encoder]
