"""What a run prints at its end."""

import shlex
from pathlib import Path
from typing import Any

from longdoc.results import MODEL_PAGE, duration, metrics
from longdoc.results.result import Result

_WIDE = 0.1  # an interval of macro F1 that is too wide to compare methods by


def format_result(fields: dict[str, Any], folder: Path) -> str:
    result = Result.model_validate(fields)
    cost = result.cost
    tested = f", tested in {duration(cost.predict_seconds)}" if result.test else ""
    return "\n".join(
        [
            *result.summary,
            metrics.format_scores(_rows(result)),
            f"Trained in {duration(cost.train_seconds)}{tested}, with at most {cost.peak_memory_mb:,.0f} MB of memory.",
            *(f"Warning: {warning}" for warning in result.warnings),
            f"Run folder: {folder}",
            *([f"About the model: {folder / MODEL_PAGE}"] if (folder / MODEL_PAGE).exists() else []),
            f"Next: {_next_step(result, shlex.quote(str(folder)))}",
        ]
    )


def _rows(result: Result) -> dict[str, dict[str, float]]:
    counts, held_out = result.data.documents, result.data.held_out or result.data.documents.validation
    intervals = {split: interval.model_dump() for split, interval in result.intervals.items()}
    rows: dict[str, dict[str, float]] = {}
    if result.test:
        title = f"test, over {result.folds} folds" if result.folds else "test"
        rows[title] = result.test.model_dump() | intervals.get("test", {}) | {"documents": counts.test}
    if result.estimate:
        rows["estimate for new documents"] = result.estimate.model_dump() | {"documents": held_out}
    elif not result.folds:
        rows["validation"] = result.validation.model_dump() | intervals.get("validation", {}) | {"documents": held_out}
    return rows | {"majority class": result.majority.model_dump()}


def _next_step(result: Result, folder: str) -> str:
    if result.warnings:
        advice = "check the texts and labels with `longdoc audit`."
        if result.method in ("linear", "auto"):
            return advice
        return f"{advice} If method=linear learns from them, the fault is in the training settings."
    predict = f"label new documents with `longdoc predict {folder} FILE`."
    interval = result.intervals.get("test")
    if interval and not result.folds and interval.high - interval.low > _WIDE and result.scale == "full":
        return f"add dataset.folds=5 to test every document and narrow the interval, or {predict}"
    return predict
