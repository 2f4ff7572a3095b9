"""Read what fits in one input, and leave the rest."""

from typing import Literal

from longdoc.data.batching import Chunk
from longdoc.data.tokens import TokenizedText
from longdoc.methods.neural import EncoderMethod, InputSettings


class Truncation(EncoderMethod):
    class Settings(InputSettings):
        keep: Literal["head", "tail", "head_tail"]

    def choose(self, text: TokenizedText) -> list[Chunk]:
        if len(text) <= self.room:
            return [[(0, len(text))]]
        head = {"head": self.room, "tail": 0, "head_tail": self.room // 4}[self.settings.keep]
        spans = (0, head), (len(text) - (self.room - head), len(text))
        return [[(start, end) for start, end in spans if end > start]]
