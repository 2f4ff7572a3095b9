"""An encoder method beside a linear model of the words, with their scores added in a ratio fitted on validation."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from pydantic import PositiveInt
from torch import Tensor

from longdoc.config.settings import Section
from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.methods.base import Assets, Scores, Training
from longdoc.methods.decision import blend_weights
from longdoc.methods.linear import Linear, LinearSettings
from longdoc.methods.neural import EncoderMethod
from longdoc.methods.truncation import Truncation


class BlendSettings(Section):
    linear: bool
    opening_words: PositiveInt | None

    def of_linear(self) -> LinearSettings:
        return LinearSettings(ngrams=1, c_grid=[0.1, 1.0, 10.0], opening_words=self.opening_words)


class WithLinear(EncoderMethod):
    blend: Tensor  # the weights of the encoder's logits and of the linear model's

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        self.words: Linear | None = None
        self.register_buffer("blend", torch.tensor([1.0, 0.0]))

    @classmethod
    def restore(cls, settings: Any, task: Task, assets: Assets) -> Self:
        method = super().restore(settings, task, assets)
        if settings.linear:
            method.words = Linear.restore(settings.of_linear(), task, assets)
        return method

    def assets(self) -> Assets:
        return super().assets() | (self.words.assets() if self.words else {})

    def run_on(self, device: torch.device, precision: str, batch_tokens: int | None) -> None:
        super().run_on(device, precision, batch_tokens)
        if self.words:
            self.words.cpu()

    def fit(self, training: Training) -> Tensor:
        logits, data = super().fit(training), training.data
        if not self.settings.linear:
            return logits
        self.words = Linear(self.settings.of_linear(), self.task, training.job.normalize_arabic)
        # Balanced classes put a rare label's margins on the scale of the others', which one weight for all needs.
        margins = self.words.learn(training, balanced=True)
        members = [logits.numpy(), margins.numpy()]
        self.blend = torch.tensor(blend_weights(members, data.targets[data.validation], self.task.multilabel)).float()
        return self._blended(logits, margins)

    def score(self, texts: Sequence[str]) -> Scores:
        own = super().score(texts)
        if not self.words:
            return own
        margins, read = self.words.score(texts)
        return Scores(self._blended(own.logits, margins), read)

    def _blended(self, logits: Tensor, margins: Tensor) -> Tensor:
        return torch.stack([logits.cpu(), margins], dim=-1) @ self.blend.cpu()


class TruncationWithLinear(WithLinear, Truncation):
    """The control for hybrid: the same linear model, beside an encoder that reads one input."""

    class Settings(Truncation.Settings, BlendSettings):
        pass
