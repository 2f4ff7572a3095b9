from typing import Any

Row = dict[str, Any]  # one document's prediction, as predictions.jsonl holds it
MODEL_PAGE = "model.html"  # in a run folder
NO_LABEL = "(no label)"


def labels_in(cell: str | list[str] | None) -> list[str]:
    """A row's `label` or `prediction` as a list."""
    return [cell] if isinstance(cell, str) else list(cell or ())


def metric_title(name: str) -> str:
    return name.replace("_", " ").replace("f1", "F1")


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
