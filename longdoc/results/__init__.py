from typing import Any

Row = dict[str, Any]  # one document's prediction, as predictions.jsonl holds it
RESULT_FORMAT = 1  # of result.json: runs write it, and reports read up to it
NO_LABEL = "(no label)"


def metric_title(name: str) -> str:
    return name.replace("_", " ").replace("f1", "F1")
