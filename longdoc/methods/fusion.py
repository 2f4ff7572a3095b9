"""Model fusing (Premasiri et al. 2023): a sub-model for each part of the documents, merged into one."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt
from torch import Tensor

from longdoc.data.batching import Chunk, Reading, stratified_share
from longdoc.data.chunking import parts_in_chunks
from longdoc.data.text import word_starts
from longdoc.data.tokens import TokenizedText
from longdoc.merging import Weights
from longdoc.methods.base import Training
from longdoc.methods.merge_rules import SubModels, configured_rule
from longdoc.methods.neural import EncoderMethod, InputSettings
from longdoc.settings import Job, ProperShare

_LEFT_OUT = {"all": (), "encoder": ("head.",), "hidden": ("head.", "encoder.model.embeddings.")}


class Fusion(EncoderMethod):
    class Settings(InputSettings):
        parts: Annotated[int, Field(ge=1, le=32)]
        max_words: PositiveInt
        held_out: ProperShare
        merged_layers: Literal["all", "encoder", "hidden"]
        pooling: Literal["mean", "max"]

    @classmethod
    def unused_keys(cls, job: Job) -> tuple[str, ...]:
        return ()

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
        job = training.job
        held = stratified_share(np.array([one.target for one in train]), self.settings.held_out, job.seed)
        held_out = [one for one, is_held in zip(train, held, strict=True) if is_held]
        rest = [(one, self.parts(one.text)) for one, is_held in zip(train, held, strict=True) if not is_held]
        checks = [(one, self.parts(one.text)) for one in validation]

        trained = SubModels(self, training, validation, start=self._weights())
        for part in range(self.settings.parts):
            own = [replace(one, chunks=parts[part]) for one, parts in rest]
            own_checks = [replace(one, chunks=parts[part] or one.chunks) for one, parts in checks]
            stage = replace(self.chunk_stage(f"part{part + 1}", job, own, own_checks), shared=True)
            if stage.examples:
                self.load_state_dict(trained.start)
                training.run(stage)
                trained.models.append(self._weights())
                trained.examples.append(stage.examples)

        merged = configured_rule(job.fusion).merge(trained) if trained.models else {}
        left_out = _LEFT_OUT[self.settings.merged_layers]
        self.load_state_dict(trained.start | {name: merged[name] for name in merged if not name.startswith(left_out)})
        del trained, merged
        return training.run(replace(self.chunk_stage("fused", job, held_out, validation), keep_start=True))

    def _weights(self) -> Weights:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self.state_dict().items()}
