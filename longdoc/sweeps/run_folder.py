"""A job's folder: which job it belongs to, and whether that job has finished."""

import copy
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from longdoc.config.settings import Job, dotted
from longdoc.errors import LongdocError
from longdoc.models.kinds import name_of
from longdoc.results.result import FORMAT
from longdoc.storage import digest, write_text
from longdoc.training.base import configured_method

_PATHS = ("dataset.path", "dataset.validation_path", "dataset.test_path", "dataset.url")  # the fingerprint stands in
_NOT_IDENTITY = (
    "output",
    "wandb",
    "published",
    "scale.encoders",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    *_PATHS,
)
_SECTIONS = ("dataset", "method", "encoder", "scale", "train", "trainer")
# Later settings, with the values that give what that release did.
_IN_FORMAT_1 = {"train.frozen_layers": 0.0, "method.rounds": 1, "method.opening": 0.0, "method.pooling": "mean"}


def identity(job: Job) -> dict[str, Any]:
    """The settings that can change a job's result, and no others."""
    return _relevant(job.model_dump(mode="json"), job)


def _relevant(settings: dict[str, Any], job: Job) -> dict[str, Any]:
    for key in (*_NOT_IDENTITY, *configured_method(job).unused_keys(job)):
        section, _, name = key.rpartition(".")
        (settings.get(section, {}) if section else settings).pop(name, None)
    return settings


def saved_config(folder: Path) -> dict[str, Any] | None:
    """The `settings`, `fingerprints` and `format` in a run's config.yaml, or None if they cannot be read."""
    try:
        settings = yaml.safe_load((folder / "config.yaml").read_text(encoding="utf-8"))
        saved = {"fingerprints": settings.pop("fingerprints"), "format": settings.pop("format", 1)}
        return saved | {"settings": settings} if all(isinstance(settings[key], dict) for key in _SECTIONS) else None
    except yaml.YAMLError, OSError, ValueError, KeyError, TypeError, AttributeError:
        return None


@dataclass(frozen=True)
class RunFolder:
    job: Job
    fingerprints: dict[str, str]
    shared_stages: Path | None = None  # where it and other jobs of a sweep keep the stages that they have in common

    @property
    def stages_key(self) -> str:
        """Equal for jobs that may have stages in common."""
        common = {key: value for key, value in identity(self.job).items() if key not in ("method", "fusion")}
        return digest([common, name_of(configured_method(self.job).family()), self.fingerprints])

    @property
    def scratch(self) -> Path:
        """Checkpoints and finished stages, until the run is done."""
        return self.job.output / "unfinished"

    def result(self) -> dict[str, Any] | None:
        """This job's result, if it has finished. A folder that holds anything else is refused."""
        folder = self.job.output
        if not folder.exists():
            return None
        if not (folder / "config.yaml").is_file():
            if folder.is_file() or any(not self._is_scratch(entry) for entry in folder.iterdir()):
                raise LongdocError(f"{folder} holds something other than a longdoc run. Choose another output.")
            return None
        if differences := ", ".join(self.differences(saved_config(folder))):
            raise LongdocError(f"{folder} holds a run that differs in {differences}. Choose another output.")
        try:
            return json.loads((folder / "result.json").read_text(encoding="utf-8"))
        except FileNotFoundError, ValueError:
            return None

    def _is_scratch(self, entry: Path) -> bool:
        return entry.name.startswith(".") or (entry == self.scratch and not any(entry.iterdir()))

    def differences(self, saved: dict[str, Any] | None) -> list[str]:
        """The keys in which a folder's `saved_config` is another job's."""
        if saved is None:
            return ["its config.yaml, which longdoc cannot read"]
        ours, theirs = dotted(identity(self.job)), dotted(_relevant(copy.deepcopy(saved["settings"]), self.job))
        if saved["format"] == 1:  # it lacks later keys of data sets, whose effect the fingerprints show
            theirs = {key: value for key, value in ours.items() if key.startswith("dataset.")} | theirs
            theirs = {key: value for key, value in _IN_FORMAT_1.items() if key in ours} | theirs
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)][:5]
        return keys if saved["fingerprints"] == self.fingerprints else [*keys, "its data"]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only job in the folder, and clear away what an interrupted one left half done."""
        folder = self.job.output
        try:
            lock = FileLock(folder / ".lock").acquire(timeout=3)  # a job that was just killed may still be ending
        except Timeout:
            raise LongdocError(f"Another job is running in {folder}.") from None
        with lock:
            if self.result() is None:
                config = self.job.model_dump(mode="json") | {"fingerprints": self.fingerprints, "format": FORMAT}
                write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
                for leftover in [*folder.glob(".partial-*"), *self.scratch.glob(".partial-*"), *folder.glob("model")]:
                    shutil.rmtree(leftover)
                self.scratch.mkdir(exist_ok=True)
            yield
            self.tidy()

    def tidy(self) -> None:
        """Remove what a finished run no longer needs."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        (self.job.output / ".lock").unlink(missing_ok=True)
