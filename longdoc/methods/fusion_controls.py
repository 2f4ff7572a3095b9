"""What `experiment=fusion_study` sets beside model fusing: the same chunks and training, with no merge."""

import copy
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from longdoc.config.settings import Job
from longdoc.data.batching import Reading
from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.errors import LongdocError
from longdoc.methods.base import Training
from longdoc.methods.fusion import Fusion
from longdoc.methods.pooling import pool_logits


class Control(Fusion):
    @classmethod
    def unused_keys(cls, job: Job) -> tuple[str, ...]:
        return "fusion", "method.merged_layers"

    def sub_models(self, training: Training, train: list[Reading], validation: list[Reading]) -> list[Any]:
        """The very ones that fusion would merge."""
        models = self.train_parts(training, self.set_aside(train, training.job.seed)[0], validation).models
        if len(models) < self.settings.parts:
            raise LongdocError(f"The documents are too short to cut into {self.settings.parts} parts.")
        return models


class OneModel(Control):
    """One model learns from the chunks of all parts, and is then fine-tuned. It trains on exactly fusion's tokens."""

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        rest, held_out = self.set_aside(train, training.job.seed)
        training.run(self.chunk_stage("parts", training.job, rest, validation))
        return self.fine_tune(training, held_out, validation)


class OnePart(Control):
    """A sub-model alone, on whole documents."""

    class Settings(Fusion.Settings):
        part: PositiveInt

        @model_validator(mode="after")
        def _exists(self) -> Self:
            if self.part > self.parts:
                raise ValueError("method.part cannot exceed method.parts")
            return self

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        self.load_state_dict(self.sub_models(training, train, validation)[self.settings.part - 1])
        return training.logits(self.document_logits, validation)


class Ensemble(Control):
    """The mean of the sub-models' probabilities, each on the whole document."""

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        own = nn.Sequential(OrderedDict(encoder=self.encoder, head=self.head))
        self.others = nn.ModuleList(copy.deepcopy(own) for _ in range(settings.parts - 1))

    def document_logits(self, readings: Sequence[Reading]) -> Tensor:
        own = super().document_logits(readings)
        if not self.others:
            return own
        sequences = self.sequences(readings)
        others = [self.pooled(model(sequences), readings, self.settings.pooling) for model in self.others]
        return torch.stack([pool_logits(one, "mean", self.task.multilabel) for one in torch.stack([own, *others], 1)])

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        others: Any = self.others
        self.others = nn.ModuleList()  # each sub-model trains and validates alone
        first, *rest = self.sub_models(training, train, validation)
        self.load_state_dict(first)
        for model, weights in zip(others, rest, strict=True):
            with model.encoder.vocabulary(training.data.store.vocabulary):
                model.load_state_dict(weights)
        self.others = others
        return training.logits(self.document_logits, validation)
