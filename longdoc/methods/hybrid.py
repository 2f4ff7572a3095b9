"""Attention over all of a document's chunks, trained on a sample of them, beside a linear model of its words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from longdoc.config.settings import Job
from longdoc.data.batching import Chunk, Reading, inclusion_chances, sample_chunks
from longdoc.data.chunking import capped
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.encoder.pack import Pack
from longdoc.methods.base import Stage, Training
from longdoc.methods.probe import linear_probe
from longdoc.methods.with_linear import BlendSettings, WithLinear

_EXPLORING = 0.3  # the share of a sample that ignores attention, so that no chunk is left out for good
_PLACE_PENALTY = 3.0  # a place must clearly matter before attention leans to it


def places(readings: Sequence[Reading]) -> Tensor:
    """For each chunk: whether it opens its document, whether it closes it, and how far in it starts."""
    spans = ((*chunk[0], max(len(reading.text), 1)) for reading in readings for chunk in reading.chunks)
    return torch.tensor([(start == 0, end == length, start / length) for start, end, length in spans])


class Hybrid(WithLinear):
    learns_by_document = True

    class Settings(BlendSettings):
        max_tokens: Annotated[int, Field(ge=8)]
        sampled_chunks: PositiveInt | None
        fine_tune: bool

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        self.attention = nn.ModuleDict(
            {"content": nn.Linear(encoder.width, 1, bias=False), "place": nn.Linear(3, 1, bias=False)}
        )

    @classmethod
    def unused_keys(cls, job: Job) -> tuple[str, ...]:
        return (*super().unused_keys(job), "encoder.pooling", "train.probe_examples")

    @classmethod
    def shared_settings(cls, job: Job) -> Any:
        return cls._only(job, "hybrid", "max_tokens", "sampled_chunks")

    @classmethod
    def create(cls, job: Job, task: Task) -> Self:
        method = super().create(job, task)
        method.encoder.pooling = "mean"  # before fine-tuning, the first token says little about its chunk
        return method

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [[span] for span in capped([(0, len(text))], self.room)]

    def document_logits(self, readings: Sequence[Reading]) -> Tensor:
        vectors, pack = self.chunk_vectors(readings), Pack([len(one.chunks) for one in readings], self.device)
        return self.head(pack.sum(self._weights(vectors, readings, pack) * vectors))

    def _weights(self, vectors: Tensor, readings: Sequence[Reading], pack: Pack) -> Tensor:
        """[chunks, 1]: each chunk's share of its document's vector."""
        where = places(readings).to(self.device, non_blocking=True)
        scores = self.attention["content"](vectors) + self.attention["place"](where)
        if chances := [one.chances for one in readings if one.chances is not None]:
            # A sampled chunk also stands for those that were not read.
            scores = scores - torch.from_numpy(np.log(np.concatenate(chances))).to(scores, non_blocking=True)[:, None]
        return pack.softmax(scores)

    def start_head(self, training: Training, train: list[Reading]) -> None:
        """`learn` fits it, together with the attention."""

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        frozen = training.share("frozen", lambda: self._fit_frozen(training, train, validation))
        self._set_pooling(frozen["layers"])
        logits = torch.tensor(frozen["validation_logits"])
        if not self.settings.fine_tune:
            return logits
        examples = [
            replace(reading, chances=self._chances(np.array(weights)))
            for reading, weights in zip(train, frozen["attention"], strict=True)
        ]
        rates = self.rates(training.job)
        stage = Stage("main", examples, self.document_logits, validation, self.document_logits, rates)
        return training.run(replace(stage, keep_start=True, start_logits=logits, shared=True, sample=sample_chunks))

    def rates(self, job: Job) -> list[tuple[nn.Module, float]]:
        encoder, (head, head_rate) = super().rates(job)
        return [encoder, (head, head_rate), (self.attention, head_rate)]

    def _chances(self, attention: np.ndarray) -> np.ndarray:
        weights = (1 - _EXPLORING) * attention + _EXPLORING / len(attention)
        return inclusion_chances(weights, self.settings.sampled_chunks or len(weights))

    def _fit_frozen(self, training: Training, train: list[Reading], validation: list[Reading]) -> dict[str, Any]:
        """One forward pass over everything gives a classifier, and says which chunks are worth training on."""
        vectors = torch.cat([one.vectors for one in self.with_vectors(training, train) if one.vectors is not None])
        pack, where = Pack([len(one.chunks) for one in train], vectors.device), places(train)
        place = torch.zeros(1, where.shape[1], requires_grad=True)

        def loss(outputs: Tensor) -> Tensor:  # the last output is the attention's
            logits = pack.sum(pack.softmax(outputs[:, -1:] + where @ place.T) * outputs[:, :-1])
            return self.log_loss(logits, train) + _PLACE_PENALTY * place.square().sum() / 2

        fitted = linear_probe(vectors, len(self.task.classes) + 1, loss, also=[place])
        weight, place = fitted["weight"], place.detach()
        layers = {
            "head.weight": weight[:-1].tolist(),
            "head.bias": fitted["bias"][:-1].tolist(),
            "attention.content.weight": weight[-1:].tolist(),
            "attention.place.weight": place.tolist(),
        }
        self._set_pooling(layers)
        attention = pack.softmax(vectors @ weight[-1:].T + where @ place.T).flatten()
        return {
            "layers": layers,
            "attention": [part.tolist() for part in attention.split(pack.lengths)],
            "validation_logits": training.logits(self.document_logits, validation).tolist(),
        }

    def _set_pooling(self, layers: dict[str, list]) -> None:
        self.load_state_dict({name: torch.tensor(values) for name, values in layers.items()}, strict=False)

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        sampled = min(len(text), (self.settings.sampled_chunks or len(text)) * self.room)
        return sampled * self.settings.fine_tune + len(text) / 9  # a forward pass, once in three epochs
