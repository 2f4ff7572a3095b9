"""What RoBERT and ToBERT share: overlapping chunks, then a second network over the chunks' vectors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from longdoc.config.settings import Job, Section
from longdoc.data.batching import Chunk, Reading
from longdoc.data.chunking import overlapping
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.methods.base import Stage, Training
from longdoc.methods.neural import EncoderMethod


class HierarchySettings(Section):
    max_tokens: Annotated[int, Field(ge=8)]
    overlap: Annotated[float, Field(ge=0, le=0.9)]
    width: PositiveInt
    joint: bool
    residual: bool
    document_epochs: PositiveInt | None
    document_lr: PositiveFloat
    document_tokens: PositiveInt | None = None


class Hierarchical(EncoderMethod):
    """A subclass gives `build_reader`: a module from ([chunks, encoder width], chunk counts) to [documents, width]."""

    Settings: ClassVar[type[Section]] = HierarchySettings

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        self.reader = self.build_reader()
        self.document_head = nn.Linear(settings.width, len(task.classes))
        if settings.residual:  # the second stage then starts exactly where the first ended
            nn.init.zeros_(self.document_head.weight)
            nn.init.zeros_(self.document_head.bias)

    @classmethod
    def shared_settings(cls, job: Job) -> Any:
        return cls._only(job, "hierarchical", "max_tokens", "overlap", "document_tokens")

    def build_reader(self) -> nn.Module:
        raise NotImplementedError

    def choose(self, text: TokenizedText) -> list[Chunk]:
        overlap = min(round(self.settings.overlap * self.settings.max_tokens), self.room - 1)
        length = min(len(text), self.settings.document_tokens or len(text))
        return [[span] for span in overlapping(length, self.room, overlap)]

    def document_logits(self, readings: Sequence[Reading]) -> Tensor:
        vectors = self.chunk_vectors(readings)
        logits = self.document_head(self.reader(vectors, [len(reading.chunks) for reading in readings]))
        return logits + self.pooled(self.head(vectors), readings) if self.settings.residual else logits

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        chunks = self.chunk_stage("chunks", training.job, train, validation)
        training.run(replace(chunks, document_logits=super().document_logits, shared=True))

        rates = [(module, self.settings.document_lr) for module in (self.reader, self.document_head)]
        epochs = self.settings.document_epochs
        if self.settings.joint:
            rates += self.rates(training.job)
        else:
            train, validation = self.with_vectors(training, train), self.with_vectors(training, validation)
            epochs = epochs or 10  # they cost next to nothing
        logits = self.document_logits
        return training.run(
            Stage(
                "documents", train, logits, validation, logits, rates, epochs=epochs, keep_start=self.settings.residual
            )
        )

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        return super().tokens_per_epoch(text) * (2 if self.settings.joint else 10 / 9)
