"""What every method is, and what it may ask of the run that trains it."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from longdoc.config.settings import Job, Section
from longdoc.data.batching import Reading, Sampler
from longdoc.data.corpus import Task
from longdoc.data.datamodule import DocumentDataModule
from longdoc.data.text import Span
from longdoc.errors import LongdocError

Logits = Callable[[Sequence[Reading]], Tensor]  # one row for each reading
Assets = dict[str, str]  # the text files of a saved model, by name


class Scores(NamedTuple):
    logits: Tensor  # [documents, classes], before calibration
    read: list[list[Span]]  # the characters that were read of each document


class Quality(NamedTuple):
    """On validation, after calibration. Choices go by the loss: on a small split, F1 is too noisy."""

    macro_f1: float
    loss: float


@dataclass
class Stage:
    """One run of a Lightning Trainer, which ends with its best weights on validation."""

    name: str
    examples: Sequence[Reading]
    example_logits: Logits
    validation: Sequence[Reading]
    document_logits: Logits
    rates: Sequence[tuple[nn.Module, float]]  # what learns, and how fast
    batch_size: int = 16  # the largest that is chosen when train.batch_size is not set
    epochs: int | None = None  # instead of train.epochs
    keep_start: bool = False  # the weights from before the first epoch may be the best
    start_logits: Tensor | None = None  # what those give on validation, if it is known
    shared: bool = False  # it depends on `Method.shared_settings` alone, so a sweep trains it once
    sample: Sampler | None = None  # what is read of an example in one update; None is all of it


class Training(Protocol):
    job: Job
    data: DocumentDataModule

    def run(self, stage: Stage) -> Tensor:
        """Train, or load a finished stage. Returns the validation logits of the weights that it leaves."""

    def logits(self, score: Logits, readings: Sequence[Reading]) -> Tensor:
        """Score readings without learning from them."""

    def judge(self, logits: Tensor) -> Quality:
        """Score logits of the validation documents."""

    def map(self, work: Callable[[Sequence[Any]], Sequence[Any]], items: Sequence[Any], description: str) -> list[Any]:
        """One result for each item, with the work shared among the job's processes."""

    def remember(self, key: Any, work: Callable[[], Any]) -> Any:
        """Keep a result that JSON can hold in the user's cache. A job that reuses it is still charged its time."""

    def share(self, name: str, work: Callable[[], Any]) -> Any:
        """The same, but kept like a shared stage: for a restart, and for the other jobs of the sweep."""

    def report_reading(self, characters: Sequence[int]) -> None:
        """Given how much is read of each of `data.texts`, say what goes unread."""


class Method(LightningModule):
    """A way to classify long documents. Most methods derive from EncoderMethod."""

    Settings: ClassVar[type[Section]] = Section

    def __init__(self, settings: Any, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.task = task

    @classmethod
    def settings_of(cls, job: Job) -> Any:
        return cls.Settings.checked(job.method, "method")

    @classmethod
    def unused_keys(cls, job: Job) -> tuple[str, ...]:
        """Keys and sections that make no difference to this job."""
        return ("fusion",)

    @classmethod
    def shared_settings(cls, job: Job) -> Any:
        """Jobs for which this is equal, and which differ only in `method` and `fusion`, share their shared stages."""
        return job.method

    @classmethod
    def _only(cls, job: Job, family: str, *keys: str) -> Any:
        """For `shared_settings`. A user's subclass may train differently, so it shares with itself alone."""
        built_in = cls.__module__.startswith("longdoc.")
        return [family, {key: job.method[key] for key in keys}] if built_in else job.method

    @classmethod
    def check(cls, job: Job) -> None:
        """Refuse, before any training, what cannot work."""
        cls.settings_of(job)

    @classmethod
    def create(cls, job: Job, task: Task) -> Self:
        """The method before training."""
        raise NotImplementedError

    @classmethod
    def restore(cls, settings: Any, task: Task, assets: Assets) -> Self:
        """The method that `assets` describe, awaiting its state dict."""
        raise NotImplementedError

    def assets(self) -> Assets:
        raise NotImplementedError

    def fit(self, training: Training) -> Tensor:
        """Learn, and return the logits of the validation documents."""
        raise NotImplementedError

    def score(self, texts: Sequence[str]) -> Scores:
        raise NotImplementedError

    def run_on(self, device: torch.device, precision: str, batch_tokens: int | None) -> None:
        """Take to the hardware. A method with no encoder stays on the CPU."""


def configured_method(job: Job) -> type[Method]:
    target = job.method.get("_target_", "")
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise LongdocError(f"Cannot import method._target_={target}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise LongdocError(f"method._target_={target} is not a subclass of longdoc.methods.base.Method.")
    return found
