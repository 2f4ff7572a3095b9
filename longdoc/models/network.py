"""An encoder with a classification layer: which text it reads, and how its outputs become a document's scores."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from longdoc.config.settings import Section
from longdoc.data.batching import Chunk, Example
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.data.words import WordRules
from longdoc.encoder.engine import Encoder
from longdoc.models.pooling import ChunkAttention, pool_logits, vectors_of


class InputSettings(Section):
    max_tokens: Annotated[int, Field(ge=8)] | None = None  # special tokens included; None is all that the encoder takes


class Network(nn.Module):
    """A subclass gives `choose`. By default the chunks' probabilities are averaged."""

    Settings: ClassVar[type[Section]] = InputSettings

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.settings, self.task, self.encoder, self.tokenizer = settings, task, encoder, tokenizer
        self.word_rules = WordRules()
        self.room: int = (settings.max_tokens or encoder.max_tokens) - tokenizer.special_count  # for text in a chunk
        self.head = blank_layer(encoder.width, len(task.classes))
        self.pooling: str = getattr(settings, "pooling", "mean")
        self.attention = ChunkAttention(encoder.width, task) if self.pooling == "attention" else None

    def choose(self, text: TokenizedText) -> Sequence[Chunk]:
        """The encoder inputs of a document, each of at most `self.room` tokens."""
        raise NotImplementedError

    def choose_all(self, texts: Sequence[TokenizedText]) -> list[Sequence[Chunk]]:
        return [self.choose(text) if len(text) else [[(0, 0)]] for text in texts]

    def document_logits(self, examples: Sequence[Example]) -> Tensor:
        if self.attention is None:
            return self.pooled(self.chunk_logits(examples), examples, self.pooling)
        return self.logits_from(self.chunk_vectors(examples), examples)

    def logits_from(self, vectors: Tensor, examples: Sequence[Example]) -> Tensor:
        """The documents' logits, from their chunks' vectors."""
        if self.attention is None:
            return self.pooled(self.head(vectors), examples, self.pooling)
        return self.attention(vectors, self.head(vectors), examples)

    def chunk_logits(self, examples: Sequence[Example]) -> Tensor:
        return self.head(self.chunk_vectors(examples))

    def chunk_vectors(self, examples: Sequence[Example]) -> Tensor:
        """One row for each chunk of each example."""
        if any(example.vectors is not None for example in examples):
            return vectors_of(examples).to(self.head.weight.device)
        return self.encoder(self.sequences(examples))

    def sequences(self, examples: Sequence[Example]) -> list[np.ndarray]:
        return [self.tokenizer.sequence(example.text, chunk) for example in examples for chunk in example.chunks]

    def pooled(self, chunk_logits: Tensor, examples: Sequence[Example], pooling: str = "mean") -> Tensor:
        by_document = chunk_logits.float().split([len(example.chunks) for example in examples])
        return torch.stack([pool_logits(logits, pooling, self.task.multilabel) for logits in by_document])

    def encoders(self) -> list[Encoder]:
        return [module for module in self.modules() if isinstance(module, Encoder)]


def blank_layer(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
