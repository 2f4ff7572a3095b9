"""How long training will take on a CPU, said before it starts."""

import logging
from collections.abc import Sequence
from typing import Any

from torch import nn

from longdoc.encoder.frozen import tokens_that_fit
from longdoc.encoder.hardware import matmul_rate
from longdoc.results import duration
from longdoc.training import ranks
from longdoc.training.base import TrainingData
from longdoc.training.stages import schedule

logger = logging.getLogger(__name__)

_SAMPLE = 100
_USEFUL_SHARE = 0.7  # of the matrix-multiply rate goes to the linear layers; attention and the like take the rest
_LONG_WAIT = 3600


def announce_cpu_time(method: Any, data: TrainingData, epochs: int | None) -> None:
    def tokens(texts: Sequence[str]) -> float:
        sample = texts[:: len(texts) // _SAMPLE + 1]
        return sum(map(method.tokens_per_epoch, method.tokenizer(sample))) * len(texts) / len(sample)

    train, documents = tokens(data.texts[data.train]), len(data.texts[data.train])
    examples = documents if method.learns_by_document else max(documents, round(train / method.room))
    epochs, _ = schedule(examples, method.batch_size, epochs, method.train_settings)
    frozen, validation = method.train_settings.frozen_layers, tokens(data.texts[data.validation])
    # A backward pass costs two forward ones. Frozen layers have none, and run only once where their outputs are kept.
    kept = min(train + validation, tokens_that_fit(method.encoder.width)) if method.encoder.keeps_frozen_outputs else 0
    through_frozen = kept + epochs * (train + validation - kept)
    forward_passes = (1 - frozen) * epochs * (3 * train + validation) + frozen * through_frozen
    weights = sum(module.weight.numel() for module in method.encoder.modules() if isinstance(module, nn.Linear))
    seconds = 2 * weights * forward_passes / (_USEFUL_SHARE * matmul_rate(method.encoder.precision) * ranks.count())
    advice = (
        " For a quicker run, use encoder=minilm, or scale=small for part of the data." if seconds > _LONG_WAIT else ""
    )
    logger.info("On this CPU, training will take about %s.%s", duration(seconds), advice)
