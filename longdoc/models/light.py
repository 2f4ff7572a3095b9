"""The networks of `method=auto` as they predict on a CPU: OpenVINO runs the encoder, and NumPy the few last steps.

They spare a process the seconds and the gigabytes of torch. Tests hold them to the networks that they stand for.
"""

import json
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import special

from longdoc.data.batching import Example, places
from longdoc.data.chunking import capped, truncated
from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.runtime import Runtime
from longdoc.models.base import Scores, State

GRAPH = "graph.json"


class LightNetwork:
    def __init__(self, task: Task, state: State, precision: str) -> None:
        self.task, self._state, self._settings = task, state, state.settings["method"]
        weights = {name.removeprefix("encoder."): array for name, array in state.arrays.items()}
        self._encoder = Runtime(state.files[GRAPH], weights, precision)

    @staticmethod
    def can_run(state: State) -> bool:
        return GRAPH in state.files and state.settings["network"] in ("encoder", "truncation", "hybrid")

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._state.files["tokenizer.json"])

    @cached_property
    def room(self) -> int:
        limit = self._settings["max_tokens"] or json.loads(self._state.files["encoder.json"])["max_tokens"]
        return limit - self.tokenizer.special_count

    def vectors(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        return self._encoder(sequences)

    def score(self, texts: Sequence[str]) -> Scores:
        hybrid, examples = self._state.settings["network"] == "hybrid", []
        for text in self.tokenizer(texts):
            if hybrid:
                chunks = [[span] for span in capped([(0, len(text))], self.room) or [(0, 0)]]
            else:
                chunks = [truncated(len(text), self.room, self._settings["keep"])]
            examples.append(Example(text, chunks))
        vectors = self.vectors([self.tokenizer.sequence(one.text, chunk) for one in examples for chunk in one.chunks])
        logits = self._layer("head", vectors) + self._state.arrays["head.bias"]
        if hybrid:
            logits = self._attended(vectors, logits, examples)
        elif not self.task.multilabel:
            logits = special.log_softmax(logits, axis=1)
        return Scores(logits, [example.characters() for example in examples])

    def _attended(self, vectors: np.ndarray, logits: np.ndarray, examples: Sequence[Example]) -> np.ndarray:
        scores = self._layer("attention.content", vectors) + self._layer("attention.place", places(examples))
        cuts = np.cumsum([len(example.chunks) for example in examples])[:-1]
        documents = zip(np.split(scores, cuts), np.split(logits, cuts), strict=True)
        return np.stack([(special.softmax(own, axis=0) * chunks).sum(0) for own, chunks in documents])

    def _layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self._state.arrays[f"{name}.weight"].T
