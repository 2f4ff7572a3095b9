"""The migration of model folders in format 1. It supplies what that release had fixed in its code."""

import json
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from longdoc.config.settings import Section
from longdoc.data.corpus import Task
from longdoc.data.words import WordRules
from longdoc.models.base import Model, State
from longdoc.models.blend import Blend
from longdoc.models.calibration import Calibrator
from longdoc.models.kinds import kind_named

WORD_RULES = WordRules(
    normalization="lowercase",
    letters=r"[\p{L}\p{N}_]",
    joints=None,
    unspaced=r"[\u3040-\u30ff\u3400-\u9fff]",
    unspaced_words="characters",
    counting="spaces",
)


class Manifest(Section):
    format: Literal[1]
    method: str
    settings: dict[str, Any]
    task: Task
    decision: Calibrator
    max_words: PositiveInt | None
    precision: Literal["32", "bf16", "16"]
    sha256: dict[str, str]


def migrate(manifest: Manifest, stored: State) -> Model:
    """One file held all weights. Those of a linear model beside an encoder began with "words."."""
    if manifest.method == "linear":
        return _linear(manifest, stored.files, stored.arrays)
    arrays = stored.arrays
    weights = arrays.pop("blend").tolist() if "blend" in arrays else None
    of_linear = {name.removeprefix("words."): arrays.pop(name) for name in list(arrays) if name.startswith("words.")}
    name, method = manifest.method, manifest.settings
    if name == "truncation_linear":
        name, method = "truncation", {key: method[key] for key in ("max_tokens", "keep")}
    if name == "hybrid":  # its attention was one for all labels, and lacked the last feature of a chunk's place
        outputs = len(manifest.task.classes) if manifest.task.multilabel else 1
        arrays["attention.place.weight"] = np.pad(arrays["attention.place.weight"], [(0, 0), (0, 1)])
        for key in ("attention.content.weight", "attention.place.weight"):
            arrays[key] = arrays[key].repeat(outputs, axis=0)
    settings = {"network": name, "method": method, "words": WORD_RULES.model_dump(), "precision": manifest.precision}
    neural = _restored("neural", manifest.task, State(settings, stored.files, arrays))
    if not (weights and of_linear):
        return neural
    members = {"encoder": neural, "linear": _linear(manifest, stored.files, of_linear)}
    return Blend(manifest.task, members, dict(zip(members, weights, strict=True)))


def _linear(manifest: Manifest, files: dict[str, str], arrays: dict[str, Any]) -> Model:
    rules = WORD_RULES.model_dump() | {"strip_arabic_marks": json.loads(files["terms.json"])["normalize_arabic"]}
    ngrams, opening_words = manifest.settings.get("ngrams", 1), manifest.settings.get("opening_words")
    settings = {"words": rules, "ngrams": ngrams, "opening_words": opening_words}
    return _restored("linear", manifest.task, State(settings, files, arrays))


def _restored(kind: str, task: Task, state: State) -> Model:
    return kind_named(kind, Model).restore(task, state)  # type: ignore[type-abstract]
