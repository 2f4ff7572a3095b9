"""Model fusing (Premasiri et al. 2023): a sub-model for each part of the documents, merged into one."""

from dataclasses import replace
from itertools import compress
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from longdoc.config.settings import FitSettings, ProperShare
from longdoc.data.batching import Chunk, Example, one_for_each_chunk, stratified_share, targets_of
from longdoc.data.chunking import parts_in_chunks
from longdoc.data.tokens import TokenizedText
from longdoc.merging import Weights
from longdoc.methods.merge_rules import SubModels, configured_rule
from longdoc.methods.neural import EncoderMethod, InputSettings
from longdoc.training.stages import Stage, StageRunner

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
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        return ()

    @classmethod
    def family(cls) -> type:
        return Fusion

    @classmethod
    def check(cls, job: FitSettings) -> None:
        configured_rule(job.fusion)
        super().check(job)

    def parts(self, text: TokenizedText) -> list[list[Chunk]]:
        """The chunks of each part. A document with fewer words than parts leaves the last ones empty."""
        words = text.cuts(self.word_rules.starts(text.text))
        parts = parts_in_chunks(words, self.settings.parts, self.settings.max_words, self.room)
        return [[[span] for span in part] for part in parts]

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [chunk for part in self.parts(text) for chunk in part]

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        rest, held_out = self.set_aside(train, training.settings.seed)
        self.merge(self.train_parts(training, rest, validation))
        return self.fine_tune(training, held_out, validation)

    def set_aside(self, train: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
        """The documents for the sub-models, and those for fine-tuning."""
        held = stratified_share(targets_of(train), self.settings.held_out, seed)
        return list(compress(train, ~held)), list(compress(train, held))

    def train_parts(self, training: StageRunner, train: list[Example], validation: list[Example]) -> SubModels:
        documents, checks = ([(one, self.parts(one.text)) for one in split] for split in (train, validation))
        sub_model = self.chunk_classifier(self.settings.pooling)
        trained = SubModels(sub_model, training, validation, start=_weights(sub_model))
        for part in range(self.settings.parts):
            own = [replace(one, chunks=parts[part]) for one, parts in documents if parts[part]]
            own_checks = [replace(one, chunks=parts[part] or one.chunks) for one, parts in checks]
            if own:
                sub_model.load_state_dict(trained.start)
                training.run(Stage(f"part{part + 1}", sub_model, own, own_checks, shared=True))
                trained.models.append(_weights(sub_model))
                trained.examples.append(one_for_each_chunk(own))
        return trained

    def merge(self, trained: SubModels) -> None:
        merged = configured_rule(trained.training.settings.fusion).merge(trained) if trained.models else {}
        kept = {name: merged[name] for name in merged if not name.startswith(_LEFT_OUT[self.settings.merged_layers])}
        trained.module.load_state_dict(trained.start | kept)

    def fine_tune(self, training: StageRunner, held_out: list[Example], validation: list[Example]) -> Tensor:
        start, epochs = training.logits(self, validation), self.settings.fine_tune_epochs
        return start if epochs == 0 else training.run(Stage("fused", self, held_out, validation, epochs, start=start))


def _weights(module: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}
