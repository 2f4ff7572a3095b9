"""Attention over all of a document's chunks, trained on a sample of them, beside a linear model of its words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from longdoc.config.settings import FitSettings
from longdoc.data.batching import Chunk, Example, inclusion_probabilities, places
from longdoc.data.chunking import capped
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.encoder.pack import Pack
from longdoc.methods.neural import EncoderMethod
from longdoc.methods.with_linear import BlendSettings, with_linear
from longdoc.training.base import Trained, Training
from longdoc.training.keys import fingerprint
from longdoc.training.probe import linear_probe, load_layers, log_loss
from longdoc.training.stages import Stage, StageRunner

_EXPLORING = 0.3  # the share of a sample that ignores attention, so that no chunk is left out for good
_PLACE_PENALTY = 3.0  # a place must clearly matter before attention leans to it


class Hybrid(EncoderMethod):
    """The network is the encoder's half. `learn_from` sets the linear model beside it."""

    learns_by_document = True

    class Settings(BlendSettings):
        max_tokens: Annotated[int, Field(ge=8)]
        sampled_chunks: PositiveInt | None
        fine_tune: bool

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        encoder.pooling = "mean"  # before fine-tuning, the first token says little about its chunk
        self.attention = nn.ModuleDict(
            {"content": nn.Linear(encoder.width, 1, bias=False), "place": nn.Linear(3, 1, bias=False)}
        )
        for parameter in self.attention.parameters():
            nn.init.zeros_(parameter)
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

    def document_logits(self, examples: Sequence[Example]) -> Tensor:
        vectors, pack = self.chunk_vectors(examples), Pack([len(one.chunks) for one in examples], self.device)
        where = torch.from_numpy(places(examples)).to(self.device, non_blocking=True)
        scores = (self.attention["content"](vectors) + self.attention["place"](where)).float()
        if inclusion := [one.inclusion for one in examples if one.inclusion is not None]:
            # A sampled chunk also stands for those that were not read.
            scores = scores - torch.from_numpy(np.log(np.concatenate(inclusion))).to(scores, non_blocking=True)[:, None]
        return self.head(pack.sum(pack.softmax(scores) * vectors))

    def rates(self) -> list[tuple[nn.Module, float]]:
        encoder, (head, head_rate) = super().rates()
        return [encoder, (head, head_rate), (self.attention, head_rate)]

    def training_examples(self, documents: Sequence[Example]) -> list[Example]:
        """Chunks are sampled evenly, unless `learn` has said which are worth most."""
        even = (self._sampled(one, np.full(len(one.chunks), 1 / len(one.chunks))) for one in documents)
        return list(even if documents[0].inclusion is None else documents)

    def _sampled(self, document: Example, attention: np.ndarray) -> Example:
        weights = (1 - _EXPLORING) * attention + _EXPLORING / len(attention)
        return replace(
            document, inclusion=inclusion_probabilities(weights, self.settings.sampled_chunks or len(weights))
        )

    def start_head(self, training: StageRunner, train: list[Example]) -> None:
        """`learn` fits it, together with the attention."""

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        key = fingerprint(self, train, validation)
        frozen = training.cached("frozen", key, lambda: self._fit_frozen(training, train, validation))
        load_layers(self, frozen["layers"])
        start = torch.tensor(frozen["validation_logits"])
        if not self.settings.fine_tune:
            return start
        sampled = [
            self._sampled(one, np.array(weights)) for one, weights in zip(train, frozen["attention"], strict=True)
        ]
        return training.run(Stage("main", self, sampled, validation, start=start, shared=True))

    def _fit_frozen(self, training: StageRunner, train: list[Example], validation: list[Example]) -> dict[str, Any]:
        """One forward pass over everything gives a classifier, and says which chunks are worth training on."""
        vectors = torch.cat([one.vectors for one in training.with_vectors(self, train) if one.vectors is not None])
        pack, where = Pack([len(one.chunks) for one in train], vectors.device), torch.from_numpy(places(train))
        place, document_loss = torch.zeros(1, where.shape[1], requires_grad=True), log_loss(self, train)

        def attention(by_content: Tensor) -> Tensor:
            return pack.softmax(by_content + where @ place.T)

        def loss(outputs: Tensor) -> Tensor:  # the last output is the attention's
            logits = pack.sum(attention(outputs[:, -1:]) * outputs[:, :-1])
            return document_loss(logits) + _PLACE_PENALTY * place.square().sum() / 2

        fitted = linear_probe(vectors, len(self.task.classes) + 1, loss, also=[place])
        layers = {
            "head.weight": fitted["weight"][:-1].tolist(),
            "head.bias": fitted["bias"][:-1].tolist(),
            "attention.content.weight": fitted["weight"][-1:].tolist(),
            "attention.place.weight": place.tolist(),
        }
        load_layers(self, layers)
        weights = attention(vectors @ fitted["weight"][-1:].T).flatten().split(pack.lengths)
        return {
            "layers": layers,
            "attention": [part.tolist() for part in weights],
            "validation_logits": training.logits(self, validation).tolist(),
        }

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        sampled = min(len(text), (self.settings.sampled_chunks or len(text)) * self.room)
        return sampled * self.settings.fine_tune + len(text) / 9  # a forward pass, once in three epochs
