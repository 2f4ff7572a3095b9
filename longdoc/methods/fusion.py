"""Model fusing (Premasiri et al. 2023): a sub-model for each part of the documents, merged into one."""

from dataclasses import replace
from itertools import compress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from longdoc.config.settings import Job, ProperShare
from longdoc.data.batching import Chunk, Reading, stratified_share
from longdoc.data.chunking import parts_in_chunks
from longdoc.data.text import word_starts
from longdoc.data.tokens import TokenizedText
from longdoc.merging import Weights
from longdoc.methods.base import Training
from longdoc.methods.merge_rules import SubModels, configured_rule
from longdoc.methods.neural import EncoderMethod, InputSettings

_LEFT_OUT = {"all": (), "encoder": ("head.",), "hidden": ("head.", "encoder.model.embeddings.")}


class Fusion(EncoderMethod):
    class Settings(InputSettings):
        parts: Annotated[int, Field(ge=1, le=32)]
        max_words: PositiveInt
        held_out: ProperShare
        merged_layers: Literal["all", "encoder", "hidden"]
        pooling: Literal["mean", "max"]
        fine_tune_epochs: NonNegativeInt | None = None

    @classmethod
    def unused_keys(cls, job: Job) -> tuple[str, ...]:
        return ()

    @classmethod
    def shared_settings(cls, job: Job) -> Any:
        return cls._only(job, "fusion", "parts", "max_words", "max_tokens", "held_out", "pooling")

    @classmethod
    def check(cls, job: Job) -> None:
        configured_rule(job.fusion)
        super().check(job)

    def parts(self, text: TokenizedText) -> list[list[Chunk]]:
        """The chunks of each part. A document with fewer words than parts leaves the last ones empty."""
        words = text.cuts(word_starts(text.text))
        parts = parts_in_chunks(words, self.settings.parts, self.settings.max_words, self.room)
        return [[[span] for span in part] for part in parts]

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [chunk for part in self.parts(text) for chunk in part]

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        rest, held_out = self.set_aside(train, training.job.seed)
        self.merge(self.train_parts(training, rest, validation))
        return self.fine_tune(training, held_out, validation)

    def set_aside(self, train: list[Reading], seed: int) -> tuple[list[Reading], list[Reading]]:
        """The documents for the sub-models, and those for fine-tuning."""
        held = stratified_share(np.array([one.target for one in train]), self.settings.held_out, seed)
        return list(compress(train, ~held)), list(compress(train, held))

    def train_parts(self, training: Training, train: list[Reading], validation: list[Reading]) -> SubModels:
        documents, checks = ([(one, self.parts(one.text)) for one in split] for split in (train, validation))
        trained = SubModels(self, training, validation, start=self._weights())
        for part in range(self.settings.parts):
            own = [replace(one, chunks=parts[part]) for one, parts in documents]
            own_checks = [replace(one, chunks=parts[part] or one.chunks) for one, parts in checks]
            stage = replace(self.chunk_stage(f"part{part + 1}", training.job, own, own_checks), shared=True)
            if stage.examples:
                self.load_state_dict(trained.start)
                training.run(stage)
                trained.models.append(self._weights())
                trained.examples.append(stage.examples)
        return trained

    def merge(self, trained: SubModels) -> None:
        merged = configured_rule(trained.training.job.fusion).merge(trained) if trained.models else {}
        left_out = _LEFT_OUT[self.settings.merged_layers]
        self.load_state_dict(trained.start | {name: merged[name] for name in merged if not name.startswith(left_out)})

    def fine_tune(self, training: Training, held_out: list[Reading], validation: list[Reading]) -> Tensor:
        if self.settings.fine_tune_epochs == 0:
            return training.logits(self.document_logits, validation)
        stage = self.chunk_stage("fused", training.job, held_out, validation)
        return training.run(replace(stage, epochs=self.settings.fine_tune_epochs, keep_start=True))

    def _weights(self) -> Weights:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self.state_dict().items()}
