"""Classify every sentence, and pool them by document (Al-Qurishi and Souissi 2022)."""

from typing import Literal

from pydantic import PositiveInt

from longdoc.data.batching import Chunk
from longdoc.data.chunking import joined
from longdoc.data.text import sentence_starts
from longdoc.data.tokens import TokenizedText
from longdoc.methods.neural import EncoderMethod, InputSettings


class SentenceAggregation(EncoderMethod):
    batch_size = 64

    class Settings(InputSettings):
        min_tokens: PositiveInt
        pooling: Literal["mean", "max", "vote"]

    def choose(self, text: TokenizedText) -> list[Chunk]:
        cuts = text.cuts(sentence_starts(text.text, self.task.language))
        return [[sentence] for sentence in joined(cuts, self.settings.min_tokens, self.room)]
