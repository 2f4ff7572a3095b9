"""How long a run will take on a CPU, said before it starts."""

import logging
from collections.abc import Sequence

from torch import nn

from longdoc.config.settings import Job
from longdoc.data.corpus import Corpus, Document
from longdoc.data.text import first_words
from longdoc.encoder.hardware import matmul_rate
from longdoc.methods.neural import EncoderMethod
from longdoc.training.stages import schedule

logger = logging.getLogger(__name__)

_SAMPLE = 100
_USEFUL_SHARE = 0.7  # of the matrix-multiply rate goes to the linear layers; attention and the like take the rest


def announce_cpu_time(job: Job, corpus: Corpus, method: EncoderMethod, processes: int) -> None:
    def tokens(documents: Sequence[Document]) -> float:
        sample = documents[:: len(documents) // _SAMPLE + 1]
        texts = method.tokenizer([first_words(document.text, job.scale.max_words) for document in sample])
        return sum(map(method.tokens_per_epoch, texts)) * len(documents) / len(sample)

    train = tokens(corpus.train)
    examples = max(len(corpus.train), 0 if method.learns_by_document else round(train / method.room))
    epochs, _ = schedule(examples, method.batch_size, job.trainer.get("max_epochs") or job.train.epochs, job.train)
    forward_passes = epochs * (3 * train + tokens(corpus.validation)) + tokens(corpus.test)
    weights = sum(module.weight.numel() for module in method.encoder.modules() if isinstance(module, nn.Linear))
    seconds = 2 * weights * forward_passes / (_USEFUL_SHARE * matmul_rate(method.encoder.precision) * processes)
    advice = " For a quicker run on part of the data, use scale=small." if job.scale.name == "full" else ""
    logger.info("On this CPU the run will take about %s.%s", _in_words(seconds), advice)


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 2 else "a second"
