"""What `experiment=fusion_study` sets beside model fusing: the same chunks and training, with no merge."""

import copy
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from longdoc.config.settings import FitSettings
from longdoc.data.batching import Example
from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.errors import LongdocError
from longdoc.methods.fusion import Fusion
from longdoc.models.pooling import pool_logits
from longdoc.training.stages import Stage, StageRunner


class Control(Fusion):
    """It takes the paper's sub-models: of one round, and with no attention."""

    @classmethod
    def check(cls, job: FitSettings) -> None:
        if cls.settings_of(job).pooling == "attention":
            raise LongdocError(f"{cls.__name__} learns no attention. Add method.pooling=mean.")
        super().check(job)

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        return "fusion", "method.merged_layers", "method.rounds"

    def rounds(self, training: StageRunner) -> int:
        return 1

    def sub_models(self, training: StageRunner, train: list[Example], validation: list[Example]) -> list[Any]:
        """The very ones that fusion would merge."""
        stages = self.part_stages(self.set_aside(train, training.settings.seed)[0], validation)
        if len(stages) < self.settings.parts:
            raise LongdocError(f"The documents are too short to cut into {self.settings.parts} parts.")
        return self.train_parts(training, stages, validation).models


class OneModel(Control):
    """One model learns from the chunks of all parts, and is then fine-tuned. It trains on exactly fusion's tokens."""

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        rest, held_out = self.set_aside(train, training.settings.seed)
        return self.fine_tune(training, held_out, validation, training.run(Stage("parts", self, rest, validation)))


class OnePart(Control):
    """A sub-model alone, on whole documents."""

    class Settings(Fusion.Settings):
        part: PositiveInt

        @model_validator(mode="after")
        def _exists(self) -> Self:
            if self.part > self.parts:
                raise ValueError("method.part cannot exceed method.parts")
            return self

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        self.load_state_dict(self.sub_models(training, train, validation)[self.settings.part - 1])
        return training.logits(self, validation)


class Ensemble(Control):
    """The mean of the sub-models' probabilities, each on the whole document."""

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        own = nn.Sequential(OrderedDict(encoder=self.encoder, head=self.head))
        self.others = nn.ModuleList(copy.deepcopy(own) for _ in range(settings.parts - 1))

    def document_logits(self, examples: Sequence[Example]) -> Tensor:
        own = super().document_logits(examples)
        if not self.others:
            return own
        sequences = self.sequences(examples)
        others = [self.pooled(model(sequences), examples, self.settings.pooling) for model in self.others]
        return torch.stack([pool_logits(one, "mean", self.task.multilabel) for one in torch.stack([own, *others], 1)])

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        first, *rest = self.sub_models(training, train, validation)
        self.chunk_classifier().load_state_dict(first)
        for model, weights in zip(self.others, rest, strict=True):
            encoder: Any = model.encoder
            with training.vocabulary(encoder, self.tokenizer, train + validation):
                model.load_state_dict(weights)
        return training.logits(self, validation)
