"""What RoBERT and ToBERT share: overlapping chunks, then a second network over the chunks' vectors."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from longdoc.config.settings import Section
from longdoc.data.batching import Chunk, Example
from longdoc.data.chunking import overlapping
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.methods.attending import AttendingMethod
from longdoc.models.network import blank_layer
from longdoc.training.stages import Stage, StageRunner


class HierarchySettings(Section):
    max_tokens: Annotated[int, Field(ge=8)]
    overlap: Annotated[float, Field(ge=0, le=0.9)]
    width: PositiveInt
    joint: bool
    residual: bool
    document_epochs: PositiveInt | None
    document_lr: PositiveFloat
    document_tokens: PositiveInt | None = None
    pooling: Literal["attention", "mean"] = "mean"


class Hierarchical(AttendingMethod):
    """A subclass gives `build_reader`: a module from ([chunks, encoder width], chunk counts) to [documents, width]."""

    Settings: ClassVar[type[Section]] = HierarchySettings
    learns_by_document = True

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        self.reader = self.build_reader()
        # With a residual, the second stage starts exactly where the first ended.
        self.document_head = (blank_layer if settings.residual else nn.Linear)(settings.width, len(task.classes))

    @classmethod
    def family(cls) -> type:
        return Hierarchical

    def build_reader(self) -> nn.Module:
        raise NotImplementedError

    def choose(self, text: TokenizedText) -> list[Chunk]:
        overlap = min(round(self.settings.overlap * self.settings.max_tokens), self.room - 1)
        length = min(len(text), self.settings.document_tokens or len(text))
        return [[span] for span in overlapping(length, self.room, overlap)]

    def document_logits(self, examples: Sequence[Example]) -> Tensor:
        vectors = self.chunk_vectors(examples)
        logits = self.document_head(self.reader(vectors, [len(example.chunks) for example in examples]))
        return logits + self.logits_from(vectors, examples) if self.settings.residual else logits

    def rates(self) -> list[tuple[nn.Module, float]]:
        return [(module, self.settings.document_lr) for module in (self.reader, self.document_head)] + super().rates()

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        self.train_chunks(training, "chunks", train, validation)
        refitted = self.refit_attention(training, train, validation)
        epochs, frozen = self.settings.document_epochs, []
        if not self.settings.joint:
            train, validation = (training.with_vectors(self, documents) for documents in refitted)
            frozen = [one for one in (self.encoder, self.head, self.attention) if one]
            epochs = epochs or 10  # these cost next to nothing
        start = training.logits(self, validation) if self.settings.residual else None
        return training.run(Stage("documents", self, train, validation, epochs, frozen, start))

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        return super().tokens_per_epoch(text) * (2 if self.settings.joint else 1 if self.attention else 10 / 9)
