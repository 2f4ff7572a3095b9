"""An encoder's model beside a linear model of the words, with their scores added in a ratio fitted on validation."""

from typing import Any

from pydantic import PositiveInt

from longdoc.config.settings import Section
from longdoc.methods.linear import LinearSettings, learn_linear
from longdoc.methods.truncation import Truncation
from longdoc.models.blend import Blend
from longdoc.models.calibration import blend_weights
from longdoc.training.base import Trained, Training


class BlendSettings(Section):
    linear: bool
    opening_words: PositiveInt | None


def with_linear(encoder: Trained, settings: BlendSettings, training: Training) -> Trained:
    if not settings.linear:
        return encoder
    data, of_linear = training.data, LinearSettings(ngrams=1, c_grid=[0.1, 1, 10], opening_words=settings.opening_words)
    # Balanced classes put a rare label's margins on the scale of the others', which one weight for all needs.
    linear = learn_linear(of_linear, training, balanced=True)
    members, logits = {"encoder": encoder.model, "linear": linear.model}, [encoder.logits, linear.logits]
    weights = blend_weights(logits, data.targets[data.validation], data.task.multilabel).tolist()
    blend = Blend(data.task, members, dict(zip(members, weights, strict=True)))
    return Trained(blend, blend.combine(logits), data.validation)


class TruncationWithLinear(Truncation):
    """The control for hybrid: the same linear model, beside an encoder that reads one input."""

    class Settings(Truncation.Settings, BlendSettings):
        pass

    @classmethod
    def family(cls) -> type:
        return Truncation

    @classmethod
    def learn_from(cls, settings: Any, training: Training) -> Trained:
        alone = Truncation.Settings(max_tokens=settings.max_tokens, keep=settings.keep)
        return with_linear(Truncation.learn_from(alone, training), settings, training)
