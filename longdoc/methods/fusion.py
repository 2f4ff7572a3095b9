"""Model fusing (Premasiri et al. 2023): a sub-model for each part of the documents, merged into one."""

from dataclasses import replace
from itertools import accumulate, compress, pairwise
from operator import itemgetter
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from longdoc.config.settings import FitSettings
from longdoc.data.batching import Chunk, Example, one_for_each_chunk, stratified_share, targets_of
from longdoc.data.chunking import parts_in_chunks
from longdoc.data.tokens import TokenizedText
from longdoc.merging import Weights
from longdoc.methods.attending import AttendingMethod
from longdoc.methods.merge_rules import SubModels, configured_rule
from longdoc.methods.neural import InputSettings
from longdoc.training.stages import EPOCHS, Stage, StageRunner, schedule

_LEFT_OUT = {"all": (), "encoder": ("head.",), "hidden": ("head.", "encoder.model.embeddings.")}


class Fusion(AttendingMethod):
    class Settings(InputSettings):
        parts: Annotated[int, Field(ge=1, le=32)]
        max_words: PositiveInt
        held_out: Annotated[float, Field(ge=0, lt=1)]
        merged_layers: Literal["all", "encoder", "hidden"]
        pooling: Literal["attention", "mean", "max"]
        fine_tune_epochs: NonNegativeInt | None = None
        rounds: PositiveInt = 1

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        of_last_stage = () if job.method.get("held_out") else ("method.fine_tune_epochs",)
        return *(key for key in super().unused_keys(job) if key != "fusion"), *of_last_stage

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
        rest, held_out = self.set_aside(self.weighted(training, train, validation), training.settings.seed)
        checks = self.fuse(training, self.part_stages(rest, validation), validation)
        self.refit_attention(training, held_out or rest, checks)
        return self.fine_tune(training, held_out, validation, training.logits(self, checks))

    def fuse(self, training: StageRunner, stages: list[Stage], validation: list[Example]) -> list[Example]:
        """Train and merge in rounds, and end with the merge that is best on validation.

        Returns the validation documents with that merge's vectors.
        """

        def one_round(number: int) -> tuple[float, Weights, list[Example]]:
            self.merge(trained := self.train_parts(training, stages, validation, number))
            merged, checks = _weights(trained.module), training.with_vectors(self, validation)
            return replace(trained, validation=checks).log_likelihood(merged), merged, checks

        _, best, checks = max(map(one_round, range(self.rounds(training))), key=itemgetter(0))
        self.chunk_classifier(self.settings.pooling).load_state_dict(best)
        return checks

    def rounds(self, training: StageRunner) -> int:
        """A round takes an epoch or more."""
        return min(self.settings.rounds, training.epochs or EPOCHS)

    def set_aside(self, train: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
        """The documents for the sub-models, and those for fine-tuning."""
        if not self.settings.held_out:
            return train, []
        held = stratified_share(targets_of(train), self.settings.held_out, seed)
        return list(compress(train, ~held)), list(compress(train, held))

    def part_stages(self, train: list[Example], validation: list[Example]) -> list[Stage]:
        """One for each part that has text. All of them train this module's own encoder and head."""
        documents, checks = ([self._in_parts(one) for one in split] for split in (train, validation))
        sub_model, stages = self.chunk_classifier(self.settings.pooling), []
        for part in range(self.settings.parts):
            own = one_for_each_chunk([parts[part] for parts in documents])
            own_checks = [
                parts[part] if parts[part].chunks else one for one, parts in zip(validation, checks, strict=True)
            ]
            # Adam would undo a weight that all of a part's chunks have, so it goes into the rate.
            weights = [one.weights for one in own if one.weights is not None]
            factor = float(np.mean(weights)) if weights else 1.0
            if own:
                stages.append(Stage(f"part{part + 1}", sub_model, own, own_checks, shared=True, rate_factor=factor))
        return stages

    def train_parts(
        self, training: StageRunner, stages: list[Stage], validation: list[Example], number: int = 0
    ) -> SubModels:
        """The sub-models of one round. Each starts from the present weights."""
        sub_model = self.chunk_classifier(self.settings.pooling)
        trained = SubModels(sub_model, training, validation, start=_weights(sub_model))
        for stage in stages:
            sub_model.load_state_dict(trained.start)
            training.run(self._in_round(training, stage, number))
            trained.models.append(_weights(sub_model))
            trained.examples.append(stage.train)
        return trained

    def _in_round(self, training: StageRunner, stage: Stage, number: int) -> Stage:
        """A sub-model's share of its epochs. The rounds' rates fall evenly, around that of a single round."""
        if (rounds := self.rounds(training)) == 1:
            return stage
        epochs, batch_size = schedule(len(stage.train), stage.module.batch_size, training.epochs, self.train_settings)
        return replace(
            stage,
            name=f"round{number + 1}_{stage.name}",
            epochs=len(range(number, epochs, rounds)),
            batch_size=batch_size,
            rate_factor=stage.rate_factor * 2 * (rounds - number) / (rounds + 1),
        )

    def _in_parts(self, document: Example) -> list[Example]:
        bounds = accumulate(map(len, self.parts(document.text)), initial=0)
        return [document.only(slice(start, end)) for start, end in pairwise(bounds)]

    def merge(self, trained: SubModels) -> None:
        merged = configured_rule(trained.training.settings.fusion).merge(trained) if trained.models else {}
        kept = {name: merged[name] for name in merged if not name.startswith(_LEFT_OUT[self.settings.merged_layers])}
        trained.module.load_state_dict(trained.start | kept)

    def fine_tune(
        self, training: StageRunner, held_out: list[Example], validation: list[Example], start: Tensor
    ) -> Tensor:
        """`start` holds the present validation logits, which stand unless an epoch improves on them."""
        epochs = self.settings.fine_tune_epochs
        if epochs == 0 or not held_out:
            return start
        return training.run(Stage("fused", self, held_out, validation, epochs, start=start))


def _weights(module: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}
