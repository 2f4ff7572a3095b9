"""Find run folders, and read what a report needs from them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from longdoc.config.settings import dotted
from longdoc.errors import LongdocError
from longdoc.results.result import FORMAT, Metrics, Record, Result, Versioned
from longdoc.storage import digest


class Prediction(Record):
    id: str
    label: str | list[str]
    prediction: str | list[str] | None  # a document with no text has none
    words: int = 0


@dataclass
class Run:
    folder: Path
    result: Result

    @property
    def test(self) -> Metrics:
        assert self.result.test, "a run with no test split is in no comparison"
        return self.result.test

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Dotted keys, without the seed, and without the data's path: the fingerprints say what the data is."""
        return {
            key: value for key, value in dotted(self.result.settings).items() if key not in ("seed", "dataset.path")
        }

    @cached_property
    def configuration(self) -> str:
        """Equal for runs that differ in nothing but the seed."""
        names = self.result.model_dump(include={"method", "fusion", "encoder", "task"})
        return digest([names, self.settings, self.result.data.fingerprints.model_dump()])

    @cached_property
    def predictions(self) -> list[Prediction]:
        """In the order of their ids, so that runs line up."""
        path = self.folder / "predictions.jsonl"
        rows = [_parse(Prediction, line, path) for line in _read(path).split(b"\n") if line.strip()]
        if len(rows) != (expected := self.result.data.documents.test):
            raise _damaged(path, f"it has {len(rows)} rows for {expected} test documents")
        return sorted(rows, key=lambda row: row.id)


@dataclass
class Found:
    runs: list[Run]
    unfinished: list[Path]
    repeats: list[Path]  # further folders of a job that was already found


def find_runs(paths: Sequence[Path]) -> Found:
    folders = {folder.resolve(): folder for path in paths for folder in _run_folders(path)}
    jobs: dict[tuple[str, int], Run] = {}
    unfinished, repeats = [], []
    for _, folder in sorted(folders.items()):
        if not (folder / "result.json").exists():
            unfinished.append(folder)
            continue
        run = Run(folder, _read_result(folder / "result.json"))
        if jobs.setdefault((run.configuration, run.result.seed), run) is not run:
            repeats.append(folder)
    if not jobs:
        reason = f"Unfinished: {', '.join(map(str, unfinished))}." if unfinished else "A run folder has a result.json."
        raise LongdocError(f"There is no finished run under {', '.join(map(str, paths))}. {reason}")
    return Found(list(jobs.values()), unfinished, repeats)


def _run_folders(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        problem = "is not a folder" if path.exists() else "does not exist"
        raise LongdocError(f"{path} {problem}. Give a run folder, or a folder that holds run folders.")
    for folder, children, files in os.walk(path):
        # Hydra and W&B each keep a config.yaml of their own.
        children[:] = [child for child in children if not child.startswith(".") and child != "wandb"]
        if "result.json" in files or "config.yaml" in files:
            yield Path(folder)


def _read_result(path: Path) -> Result:
    content = _read(path)
    if (version := _parse(Versioned, content, path).format) > FORMAT:
        raise LongdocError(f"{path} has format {version}, and this longdoc reads {FORMAT}. Upgrade longdoc.")
    return _parse(Result, content, path)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise LongdocError(f"The report needs {path}, which cannot be read: {error.strerror}.") from error


def _parse[R: Record](record: type[R], content: bytes, path: Path) -> R:
    try:
        return record.model_validate_json(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise _damaged(path, f"{where}: {problem['msg']}" if where else problem["msg"]) from error


def _damaged(path: Path, reason: str) -> LongdocError:
    return LongdocError(f"{path} is damaged ({reason}). Remove that run folder, then repeat the run or the report.")
