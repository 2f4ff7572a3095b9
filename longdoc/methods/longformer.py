"""Read one long input with window attention and a global first token."""

import math
from typing import Annotated, Any

from pydantic import Field

from longdoc.config.settings import Section
from longdoc.data.batching import Chunk
from longdoc.data.tokens import TokenizedText
from longdoc.encoder import longformer
from longdoc.methods.neural import EncoderMethod


class Longformer(EncoderMethod):
    class Settings(Section):
        max_tokens: Annotated[int, Field(ge=8, le=131072)]
        window: Annotated[int, Field(ge=2, le=4096, multiple_of=2)] | None

    @classmethod
    def token_limit(cls, config: Any) -> float:
        longformer.check_convertible(config)
        return math.inf

    @classmethod
    def starting_model(cls, settings: Any, encoder: str) -> Any:
        return longformer.convert(super().starting_model(settings, encoder), settings.max_tokens, settings.window)

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [[(0, min(len(text), self.room))]]
