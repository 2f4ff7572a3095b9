"""Read one long input with window attention and a global first token."""

from typing import Annotated, Any

from pydantic import Field

from longdoc.config.settings import Job, Section
from longdoc.data.batching import Chunk
from longdoc.data.tokens import TokenizedText
from longdoc.encoder import longformer
from longdoc.encoder.loading import pretrained_config, pretrained_tokenizer
from longdoc.methods.neural import EncoderMethod


class Longformer(EncoderMethod):
    class Settings(Section):
        max_tokens: Annotated[int, Field(ge=8, le=131072)]
        window: Annotated[int, Field(ge=2, le=4096, multiple_of=2)] | None

    @classmethod
    def check(cls, job: Job) -> None:
        cls.settings_of(job)
        longformer.check_convertible(pretrained_config(job.encoder.name))
        pretrained_tokenizer(job.encoder.name)

    @classmethod
    def starting_model(cls, job: Job) -> Any:
        settings = cls.settings_of(job)
        return longformer.convert(super().starting_model(job), settings.max_tokens, settings.window)

    def choose(self, text: TokenizedText) -> list[Chunk]:
        return [[(0, min(len(text), self.room))]]
