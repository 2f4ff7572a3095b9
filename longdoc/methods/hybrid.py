"""Attention over all of a document's chunks, trained on a sample of them, beside a linear model of its words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt
from torch import Tensor

from longdoc.config.settings import FitSettings
from longdoc.data.batching import Chunk, Example, inclusion_probabilities
from longdoc.data.chunking import capped
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.methods.attending import EXPLORING, AttendingMethod
from longdoc.methods.with_linear import BlendSettings, with_linear
from longdoc.models.pooling import ChunkAttention, vectors_of
from longdoc.training.attention import Layers, fit_attention, load_best
from longdoc.training.base import Trained, Training
from longdoc.training.stages import Stage, StageRunner

_NAMES_MARGIN = 0.05  # names that say nothing can win by chance, and are then a poor start for fine-tuning


class Hybrid(AttendingMethod):
    """The network is the encoder's half. `learn_from` sets the linear model beside it."""

    learns_by_document = True

    class Settings(BlendSettings):
        max_tokens: Annotated[int, Field(ge=8)]
        sampled_chunks: PositiveInt | None
        fine_tune: bool

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        encoder.pooling = "mean"  # before fine-tuning, the first token says little about its chunk
        self.pooling, self.attention = "attention", ChunkAttention(encoder.width, task)
        encoder.requires_grad_(settings.fine_tune)

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        return (*super().unused_keys(job), "encoder.pooling", "train.probe_examples")

    @classmethod
    def learn_from(cls, settings: Any, training: Training) -> Trained:
        alone = settings.model_copy(update={"linear": False, "opening_words": None})
        return with_linear(super().learn_from(alone, training), settings, training)

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [[span] for span in capped([(0, len(text))], self.room)]

    def training_examples(self, documents: Sequence[Example]) -> list[Example]:
        """Chunks are sampled evenly, unless `learn` has said which are worth most."""
        even = (self._sampled(one, np.full(len(one.chunks), 1 / len(one.chunks))) for one in documents)
        return list(even if documents[0].inclusion is None else documents)

    def _worth(self, document: Example, attention: np.ndarray) -> np.ndarray:
        """Of each chunk. In a multi-label task, half of it is the attention of the labels that the document has."""
        if not self.task.multilabel or document.target is None or not document.target.any():
            return attention.mean(1)
        return (attention.mean(1) + attention[:, document.target > 0].mean(1)) / 2

    def _sampled(self, document: Example, attention: np.ndarray) -> Example:
        weights = (1 - EXPLORING) * attention.astype(float) + EXPLORING / len(attention)
        return replace(
            document, inclusion=inclusion_probabilities(weights, self.settings.sampled_chunks or len(weights))
        )

    def first_layers(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Layers:
        """A multi-label task also tries the labels' names. They would be a poor start where each chunk learns alone."""
        if not self.task.multilabel:
            return super().first_layers(training, train, validation)
        texts = [Example(text, [[(0, min(len(text), self.room))]]) for text in training.class_names(self.tokenizer)]
        # This fit comes first, because it starts from the weights for places, which the other fit replaces.
        named = fit_attention(self, train, with_head=True, names=vectors_of(training.with_vectors(self, texts)))
        return load_best(self, (super().first_layers(training, train, validation), named), validation, _NAMES_MARGIN)

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        attention, start = self.fit_frozen(training, train, validation, "named" if self.task.multilabel else "frozen")
        if not self.settings.fine_tune:
            return start
        sampled = [self._sampled(one, self._worth(one, own)) for one, own in zip(train, attention, strict=True)]
        return training.run(Stage("main", self, sampled, validation, start=start, shared=True))

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        sampled = min(len(text), (self.settings.sampled_chunks or len(text)) * self.room)
        return sampled * self.settings.fine_tune + len(text) / 9  # a forward pass, once in three epochs
