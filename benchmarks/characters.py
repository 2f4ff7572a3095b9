"""Model fusing on text cut into characters, as the fusing paper's code cuts it. `reference.py characters` runs it."""

from typing import Any, Self

import tokenizers
from tokenizers import pre_tokenizers

from longdoc.config.settings import FitSettings
from longdoc.data.batching import Chunk
from longdoc.data.chunking import even
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.methods.fusion import Fusion


class FusionOfCharacters(Fusion):
    """Each character is a word. A chunk has up to 400 of them, of which the encoder reads what fits `max_tokens`."""

    @classmethod
    def create(cls, settings: Any, task: Task, job: FitSettings) -> Self:
        method = super().create(settings, task, job)
        backend = tokenizers.Tokenizer.from_str(method.tokenizer.definition)
        apart = pre_tokenizers.Split(tokenizers.Regex("."), "isolated")
        backend.pre_tokenizer = pre_tokenizers.Sequence([backend.pre_tokenizer, apart])
        method.tokenizer = Tokenizer(backend.to_str())
        return method

    def parts(self, text: TokenizedText) -> list[list[Chunk]]:
        result = []
        for first, last in even(0, len(text.text), self.settings.parts):
            count = (last - first) // self.settings.max_words + 1
            spans = (text.ends.searchsorted(span, side="right").tolist() for span in even(first, last, count))
            result.append([[(start, min(end, start + self.room))] for start, end in spans if end > start])
        return result
