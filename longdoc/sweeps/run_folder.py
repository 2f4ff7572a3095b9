"""A job's folder: which job it belongs to, and whether that job has finished."""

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
from longdoc.methods.base import configured_method
from longdoc.storage import digest, write_text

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
# Runs of format 1 may lack these, and then behaved as with null. Left out when null, they rename no sweep's folders.
_OPTIONAL = ("document_tokens", "fine_tune_epochs", "opening_words")


def identity(job: Job) -> dict[str, Any]:
    """The settings that can change a job's result, and no others."""
    return _relevant(job.model_dump(mode="json"), job)


def _relevant(settings: dict[str, Any], job: Job) -> dict[str, Any]:
    for key in (*_NOT_IDENTITY, *configured_method(job).unused_keys(job)):
        section, _, name = key.rpartition(".")
        (settings[section] if section else settings).pop(name, None)
    settings["method"] = {
        key: one for key, one in settings["method"].items() if key not in _OPTIONAL or one is not None
    }
    return settings


@dataclass(frozen=True)
class RunFolder:
    job: Job
    fingerprints: dict[str, str]
    shared_stages: Path | None = None  # where it and other jobs of a sweep keep the stages that they have in common

    @property
    def stages_key(self) -> str:
        """Equal for jobs that have stages in common."""
        common = {key: value for key, value in identity(self.job).items() if key not in ("method", "fusion")}
        return digest([common, configured_method(self.job).shared_settings(self.job), self.fingerprints])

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
        if differences := self._differences():
            raise LongdocError(f"{folder} holds a run that differs in {differences}. Choose another output.")
        try:
            return json.loads((folder / "result.json").read_text(encoding="utf-8"))
        except (FileNotFoundError, ValueError):
            return None

    def _is_scratch(self, entry: Path) -> bool:
        return entry.name.startswith(".") or (entry == self.scratch and not any(entry.iterdir()))

    def _differences(self) -> str:
        try:
            saved = yaml.safe_load((self.job.output / "config.yaml").read_text(encoding="utf-8"))
            same_data = saved.pop("fingerprints") == self.fingerprints
            theirs = dotted(_relevant(saved, self.job))
        except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError):
            return "its config.yaml, which longdoc cannot read"
        ours = dotted(identity(self.job))
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        return ", ".join(keys[:5] if same_data else [*keys[:5], "its data"])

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
                config = self.job.model_dump(mode="json") | {"fingerprints": self.fingerprints}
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
