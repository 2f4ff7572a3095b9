"""The model/ folder of a run: safetensors and JSON. Nothing in it can name code to import or run."""

import hashlib
import json
import pkgutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import safetensors.torch
from pydantic import PositiveInt
from torch import Tensor

from longdoc.config.settings import Section
from longdoc.data.corpus import Task
from longdoc.errors import LongdocError
from longdoc.methods.base import Method
from longdoc.methods.decision import Decision
from longdoc.storage import atomic

FORMAT = 1
MANIFEST, WEIGHTS = "longdoc.json", "weights.safetensors"
_BUILT_IN = {
    "truncation": "longdoc.methods.truncation:Truncation",
    "sentence_aggregation": "longdoc.methods.sentence_aggregation:SentenceAggregation",
    "key_sentence": "longdoc.methods.key_sentence:KeySentence",
    "longformer": "longdoc.methods.longformer:Longformer",
    "robert": "longdoc.methods.robert:RoBERT",
    "tobert": "longdoc.methods.tobert:ToBERT",
    "fusion": "longdoc.methods.fusion:Fusion",
    "linear": "longdoc.methods.linear:Linear",
    "hybrid": "longdoc.methods.hybrid:Hybrid",
    "truncation_linear": "longdoc.methods.with_linear:TruncationWithLinear",
    "fusion_one_model": "longdoc.methods.fusion_controls:OneModel",
    "fusion_one_part": "longdoc.methods.fusion_controls:OnePart",
    "fusion_ensemble": "longdoc.methods.fusion_controls:Ensemble",
}


@dataclass(frozen=True)
class SavedModel:
    method: Method
    decision: Decision
    max_words: int | None  # the cap of the scale that it was trained at
    precision: str


class _Manifest(Section):
    format: int
    method: str
    settings: dict
    task: Task
    decision: Decision
    max_words: PositiveInt | None
    precision: Literal["32", "bf16", "16"]
    sha256: dict[str, str]


def save_model(model: SavedModel, folder: Path) -> None:
    method, path = model.method.cpu(), _path_of(type(model.method))
    with atomic(folder) as draft:
        draft.mkdir()
        for name, text in method.assets().items():
            (draft / name).write_bytes(text.encode())
        save_tensors(method.state_dict(), draft / WEIGHTS)
        manifest = {
            "format": FORMAT,
            "method": next((name for name, known in _BUILT_IN.items() if known == path), path),
            "settings": method.settings.model_dump(mode="json"),
            "task": asdict(method.task),
            "decision": model.decision.model_dump(),
            "max_words": model.max_words,
            "precision": model.precision,
            "sha256": {file.name: _sha256(file) for file in sorted(draft.iterdir())},
        }
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False), encoding="utf-8")


def save_tensors(tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    path.touch()
    usual_mode = path.stat().st_mode  # safetensors would leave the file to its owner alone
    try:
        safetensors.torch.save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, path, metadata)
    except safetensors.SafetensorError as error:  # such as a full disk
        raise LongdocError(f"{path.name} was not written: {error}") from error
    path.chmod(usual_mode)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_model(run: Path) -> SavedModel:
    """From a run folder, or from its model folder alone."""
    folder = run / "model" if (run / "model").is_dir() else run
    if not (folder / MANIFEST).is_file():
        raise LongdocError(f"{run} holds no longdoc model: {MANIFEST} is missing. Give the folder of a finished run.")
    try:
        return _load(folder)
    except LongdocError:
        raise
    except Exception as error:  # each library that reads a part has its own kinds
        reason = " ".join(str(error).split())[:300]
        raise LongdocError(f"The model in {folder} is damaged: {reason}") from error


def _load(folder: Path) -> SavedModel:
    fields = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
    if fields["format"] > FORMAT:
        raise LongdocError(
            f"The model in {folder} has the newer format {fields['format']}, and this longdoc reads up to {FORMAT}. "
            "Upgrade longdoc."
        )
    manifest = _Manifest.model_validate(fields)
    kind, decision, task = _method_class(manifest.method), manifest.decision, manifest.task
    thresholds = len(decision.thresholds or ())
    if len(decision.bias) != len(task.classes) or thresholds != len(task.classes) * task.multilabel:
        raise ValueError(f"the classes in {MANIFEST} do not match its biases and thresholds.")
    for name, expected in manifest.sha256.items():
        if Path(name).name != name or not (folder / name).is_file():
            raise ValueError(f"{name} is missing.")
        if _sha256(folder / name) != expected:
            raise ValueError(f"{name} is not as it was saved.")
    assets = {name: (folder / name).read_bytes().decode() for name in manifest.sha256 if name != WEIGHTS}
    method = kind.restore(kind.Settings.model_validate(manifest.settings), task, assets)
    method.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    return SavedModel(method.eval(), decision, manifest.max_words, manifest.precision)


def _path_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _method_class(name: str) -> type[Method]:
    if name in _BUILT_IN:
        return pkgutil.resolve_name(_BUILT_IN[name])
    for kind in _imported(Method):
        if _path_of(kind) == name:
            return kind
    raise LongdocError(
        f"This model uses the method {name!r}, which is not built in, and loading never imports code. If it is yours, "
        "import its module first, or name that module with --plugin."
    )


def _imported(base: type[Method]) -> Iterator[type[Method]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _imported(kind)
