"""The model/ folder of a run: safetensors and JSON. Nothing in it can name code to import or run."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import PositiveInt

from longdoc.config.settings import Section
from longdoc.data.corpus import Task
from longdoc.data.words import WORDS, WordRules
from longdoc.errors import LongdocError
from longdoc.inference import format1
from longdoc.inference.acceptance import TrackRecord
from longdoc.inference.familiarity import Familiarity
from longdoc.models.base import Model, State
from longdoc.models.calibration import Calibrator
from longdoc.models.kinds import kind_named, name_of
from longdoc.storage import atomic

FORMAT = 2
MANIFEST, WEIGHTS, TRAINING_DATA = "longdoc.json", "weights.safetensors", "training_data.safetensors"
_PARTS = {"familiarity": Familiarity, "track_record": TrackRecord}  # these are kept among the training data


@dataclass(frozen=True)
class SavedModel:
    model: Model
    calibrator: Calibrator
    columns: dict[str, str | list[str]] = field(default_factory=dict)  # of the table that it was trained on
    training_data: dict[str, np.ndarray] = field(default_factory=dict)  # facts about its documents, with no text
    max_words: int | None = None  # it reads no further into a document
    word_rules: WordRules = WORDS  # by which those are counted
    familiarity: Familiarity | None = None  # format 1 has neither of these
    track_record: TrackRecord | None = None


class _Entry(Section):
    """A model, whose members lie in folders of their names."""

    kind: str
    settings: dict[str, Any]
    sha256: dict[str, str]
    members: dict[str, _Entry]


class _Manifest(Section):
    format: int
    task: Task
    calibrator: Calibrator
    columns: dict[str, str | list[str]]
    max_words: PositiveInt | None
    word_rules: WordRules
    sha256: dict[str, str]
    model: _Entry


def save_model(saved: SavedModel, folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise LongdocError(f"{folder} already exists. Name a new folder.")
    with atomic(folder) as draft:
        entry = _write(saved.model, draft)
        parts = {part: vars(getattr(saved, part)) for part in _PARTS if getattr(saved, part)}
        of_parts = {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}
        save_arrays(saved.training_data | of_parts, draft / TRAINING_DATA)
        manifest = _Manifest(
            format=FORMAT,
            task=saved.model.task,
            calibrator=saved.calibrator,
            columns=saved.columns,
            max_words=saved.max_words,
            word_rules=saved.word_rules,
            sha256={TRAINING_DATA: _sha256(draft / TRAINING_DATA)},
            model=entry,
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def _write(model: Model, folder: Path) -> _Entry:
    state = model.state()
    folder.mkdir()
    for name, text in state.files.items():
        (folder / name).write_bytes(text.encode())
    if state.arrays:
        save_arrays(state.arrays, folder / WEIGHTS)
    sha256 = {file.name: _sha256(file) for file in sorted(folder.iterdir())}
    members = {name: _write(member, folder / name) for name, member in state.members.items()}
    return _Entry(kind=name_of(type(model)), settings=state.settings, sha256=sha256, members=members)


def save_arrays(arrays: dict[str, np.ndarray], path: Path, metadata: dict[str, str] | None = None) -> None:
    path.touch()
    usual_mode = path.stat().st_mode  # safetensors would leave the file to its owner alone
    try:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        safetensors.numpy.save_file(contiguous, path, metadata)
    except safetensors.SafetensorError as error:  # such as a full disk
        raise LongdocError(f"{path.name} was not written: {error}") from error
    path.chmod(usual_mode)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_model(run: Path) -> SavedModel:
    """From a run folder, or from its model folder alone."""
    folder = run / "model" if (run / "model" / MANIFEST).is_file() else run
    if not (folder / MANIFEST).is_file():
        raise LongdocError(f"{run} holds no longdoc model: {MANIFEST} is missing. Give the folder of a finished run.")
    try:
        return _load(folder, json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig")))
    except LongdocError:
        raise
    except Exception as error:  # each library that reads a part has its own kinds
        reason = " ".join(str(error).split())[:300]
        raise LongdocError(f"The model in {folder} is damaged: {reason}") from error


def _load(folder: Path, fields: dict[str, Any]) -> SavedModel:
    if fields["format"] > FORMAT:
        raise LongdocError(
            f"The model in {folder} has the newer format {fields['format']}, and this longdoc reads up to {FORMAT}. "
            "Upgrade longdoc."
        )
    if fields["format"] == 1:
        old = format1.Manifest.model_validate(fields)
        _check_classes(old.task, old.decision)
        model = format1.migrate(old, _files(folder, old.sha256))
        return SavedModel(model, old.decision, max_words=old.max_words, word_rules=format1.WORD_RULES)
    manifest = _Manifest.model_validate(fields)
    _check_classes(manifest.task, manifest.calibrator)
    model, training_data = _read(manifest.model, manifest.task, folder), _files(folder, manifest.sha256).arrays
    parts: dict[str, Any] = {}
    for part, kind in _PARTS.items():
        if names := [name for name in training_data if name.startswith(f"{part}.")]:
            parts[part] = kind(**{name.removeprefix(f"{part}."): training_data.pop(name) for name in names})
    return SavedModel(
        model, manifest.calibrator, manifest.columns, training_data, manifest.max_words, manifest.word_rules, **parts
    )


def _check_classes(task: Task, calibrator: Calibrator) -> None:
    count = len(task.classes)
    if len(calibrator.bias) != count or len(calibrator.thresholds or ()) != (count if task.multilabel else 0):
        raise ValueError(f"the classes in {MANIFEST} do not match its biases and thresholds.")


def _read(entry: _Entry, task: Task, folder: Path) -> Model:
    kind, state = kind_named(entry.kind, Model), _files(folder, entry.sha256)  # type: ignore[type-abstract]
    state.settings = entry.settings
    state.members = {name: _read(member, task, _inside(folder, name)) for name, member in entry.members.items()}
    return kind.restore(task, state)


def _files(folder: Path, sha256: dict[str, str]) -> State:
    state = State()
    for name, expected in sha256.items():
        path = _inside(folder, name)
        if _sha256(path) != expected:
            raise ValueError(f"{name} is not as it was saved.")
        if path.suffix == ".safetensors":
            state.arrays = safetensors.numpy.load_file(path)
        else:
            state.files[name] = path.read_bytes().decode()
    return state


def _inside(folder: Path, name: str) -> Path:
    if name in ("", "..") or Path(name).name != name or not (folder / name).exists():
        raise ValueError(f"{name} is missing.")
    return folder / name
