"""Read what fits in one input, and leave the rest."""

from typing import Any, Literal

from longdoc.config.settings import Job
from longdoc.data.batching import Chunk
from longdoc.data.tokens import TokenizedText
from longdoc.methods.neural import EncoderMethod, InputSettings


class Truncation(EncoderMethod):
    class Settings(InputSettings):
        keep: Literal["head", "tail", "head_tail"]

    @classmethod
    def shared_settings(cls, job: Job) -> Any:
        return cls._only(job, "truncation", "max_tokens", "keep")

    def choose(self, text: TokenizedText) -> list[Chunk]:
        if len(text) <= self.room:
            return [[(0, len(text))]]
        head = {"head": self.room, "tail": 0, "head_tail": self.room // 4}[self.settings.keep]
        spans = (0, head), (len(text) - (self.room - head), len(text))
        return [[(start, end) for start, end in spans if end > start]]
