"""Classify every sentence, and pool them by document (Al-Qurishi and Souissi 2022)."""

from typing import Literal

from pydantic import PositiveInt
from torch import Tensor

from longdoc.data.batching import Chunk, Example
from longdoc.data.chunking import joined
from longdoc.data.text import sentence_starts
from longdoc.data.tokens import TokenizedText
from longdoc.methods.attending import AttendingMethod
from longdoc.methods.neural import InputSettings
from longdoc.training.stages import StageRunner


class SentenceAggregation(AttendingMethod):
    batch_size = 64

    class Settings(InputSettings):
        min_tokens: PositiveInt
        pooling: Literal["attention", "mean", "max", "vote"]

    def choose(self, text: TokenizedText) -> list[Chunk]:
        cuts = text.cuts(sentence_starts(text.text, self.task.language))
        return [[sentence] for sentence in joined(cuts, self.settings.min_tokens, self.room)]

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        logits = self.train_chunks(training, "main", train, validation)
        _, checks = self.refit_attention(training, train, validation)
        return training.logits(self, checks) if self.attention else logits
