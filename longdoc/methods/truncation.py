"""Read what fits in one input, and leave the rest."""

from typing import Literal

from longdoc.data.batching import Chunk
from longdoc.data.chunking import truncated
from longdoc.data.tokens import TokenizedText
from longdoc.methods.neural import EncoderMethod, InputSettings


class Truncation(EncoderMethod):
    class Settings(InputSettings):
        keep: Literal["head", "tail", "head_tail"]

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [truncated(len(text), self.room, self.settings.keep)]
