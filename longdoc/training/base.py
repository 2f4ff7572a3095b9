"""What a method is given to learn from, and what it gives back. Nothing here needs torch."""

import json
import logging
import pkgutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from filelock import FileLock

from longdoc.config.settings import FitSettings, Section
from longdoc.data.corpus import Document, Task, label_matrix
from longdoc.data.words import WORDS
from longdoc.errors import LongdocError
from longdoc.models.base import Model
from longdoc.models.calibration import Calibrator
from longdoc.results.statistics import Interval
from longdoc.storage import write_json
from longdoc.training import ranks
from longdoc.training.tracking import Tracker

logger = logging.getLogger(__name__)


class TrainingData:
    """The training documents, then the validation ones. Test documents are never among them."""

    def __init__(
        self, task: Task, train: Sequence[Document], validation: Sequence[Document], max_words: int | None = None
    ) -> None:
        self.task, self.documents, self.max_words = task, [*train, *validation], max_words
        self.train, self.validation = slice(len(train)), slice(len(train), None)
        self.targets = label_matrix([document.labels or () for document in self.documents], task.classes)

    @cached_property
    def texts(self) -> list[str]:
        """As far as the scale reads them."""
        return [WORDS.first(document.text, self.max_words) for document in self.documents]


@dataclass(frozen=True)
class Workspace:
    """Where training keeps its finished steps, so that a restart or another job can use them, and where it reports."""

    scratch: Path
    shared: Path  # for the steps that other jobs of a sweep may have too
    logs: Path  # for the user's own loggers and callbacks
    tracker: Tracker = field(default_factory=Tracker)
    started: float = field(default_factory=time.perf_counter)  # when the user's wait began
    fits_left: int = 1  # this one included; cross-validation has several
    test_characters: int = 0  # that the model must still score within the user's wait


@dataclass
class Training:
    """One model's training while it lasts."""

    settings: FitSettings
    data: TrainingData
    workspace: Workspace
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)  # what each cost and scored
    seconds_saved: float = 0.0  # by reuse and resuming; a job's cost is what it would take alone
    unread: np.ndarray | None = None  # characters of each document
    hardware: dict[str, Any] | None = None  # None is the CPU, with no torch

    def cached(self, path: Path, work: Callable[[], Any]) -> Any:
        """The result of `work`, kept as JSON. A job that reuses it is still charged its time."""
        started = time.perf_counter()
        kept = computed_once(path, work)
        self.seconds_saved += kept["seconds"] - (time.perf_counter() - started)
        return kept["value"]

    @contextmanager
    def not_charged(self) -> Iterator[None]:
        """For work that is no part of a method's cost, such as a download."""
        started = time.perf_counter()
        yield
        self.seconds_saved -= time.perf_counter() - started

    def report_read(self, characters: Sequence[int]) -> None:
        """Given how much is read of each document, say what goes unread."""
        lengths = np.array([len(document.text) for document in self.data.documents])
        self.unread = unread = lengths - characters
        if unread.any():
            logger.info(
                "%d of %d training and validation documents are not read whole. That leaves out %.1f%% of all their "
                "text, and up to %.1f%% of one document.",
                *((unread > 0).sum(), len(unread), 100 * unread.sum() / lengths.sum(), 100 * (unread / lengths).max()),
            )


def computed_once(path: Path, work: Callable[[], Any]) -> dict[str, Any]:
    """The `value` that `work` returns and the `seconds` that it takes, read from `path` if they are there."""
    with ranks.held_by_first(FileLock(path.with_suffix(".lock"))):
        if (kept := ranks.on_first(lambda: _read_json(path))) is None:
            started = time.perf_counter()
            kept = json.loads(json.dumps({"value": work(), "seconds": time.perf_counter() - started}))
            ranks.on_first(lambda: write_json(path, kept))
    return kept


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError, ValueError:
        return None


@dataclass(frozen=True)
class Trained:
    """What a method gives back."""

    model: Model
    logits: np.ndarray  # of documents that were held out of the learning that scores them
    rows: slice | np.ndarray  # which documents of the TrainingData those are
    calibrator: Calibrator | None = None  # by default, it is fitted to those logits
    estimate: Interval | None = None  # of macro F1 on new documents; by default, from those logits
    details: dict[str, Any] = field(default_factory=dict)  # for result.json
    summary: list[str] = field(default_factory=list)  # sentences that a run prints at its end
    cross_fitted: tuple[np.ndarray, np.ndarray] | None = None  # logits and predictions, if `logits` tuned the model


class Method:
    """A way to train a classifier of long documents. Most methods derive from EncoderMethod."""

    Settings: ClassVar[type[Section]] = Section

    @classmethod
    def learn_from(cls, settings: Any, training: Training) -> Trained:
        """`settings` are the method's own."""
        raise NotImplementedError

    @classmethod
    def settings_of(cls, job: FitSettings) -> Any:
        return cls.Settings.checked(job.method, "method")

    @classmethod
    def check(cls, job: FitSettings) -> None:
        """Refuse, before any training, what cannot work."""
        cls.settings_of(job)

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        """Keys and sections that make no difference to this job."""
        return ("fusion",)

    @classmethod
    def family(cls) -> type:
        """In a sweep, the jobs of one family look for each other's stages. A stage's key decides what they share."""
        return cls


def configured_method(job: FitSettings) -> type[Method]:
    target = job.method.get("_target_", "")
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise LongdocError(f"Cannot import method._target_={target}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise LongdocError(f"method._target_={target} is not a subclass of longdoc.training.base.Method.")
    return found
