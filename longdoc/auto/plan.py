"""The clock, and the decisions that it led to. They are recorded, so that a restart or another machine repeats them."""

import json
import math
import time
from collections.abc import Callable
from typing import Any

from longdoc.errors import LongdocError
from longdoc.storage import expanded, write_json
from longdoc.training.base import Workspace

_CLOSING_SHARE = 0.05  # of the time is kept for saving the model


def recorded_plan(run: str) -> dict[str, Any]:
    try:
        return dict(json.loads((expanded(run) / "result.json").read_text(encoding="utf-8-sig"))["details"]["plan"])
    except OSError, ValueError, KeyError, TypeError:
        raise LongdocError(f"method.plan={run} cannot work: it is not a finished run of method=auto.") from None


class Plan:
    def __init__(self, workspace: Workspace, time_limit: float, run: str | None) -> None:
        """With a `run`, its decisions are taken again, however long they take here."""
        self._path, self.repeats = workspace.scratch / "plan.json", run is not None
        self.decisions: dict[str, Any] = recorded_plan(run) if run else {}
        if not run and self._path.exists():
            self.decisions = json.loads(self._path.read_text(encoding="utf-8"))
        now = time.perf_counter()
        share = (workspace.started + time_limit - now) / workspace.fits_left
        self.deadline = math.inf if run else now + share * (1 - _CLOSING_SHARE)

    def left(self) -> float:
        return self.deadline - time.perf_counter()

    def keep_back(self, seconds: float) -> None:
        self.deadline -= seconds

    def decide(self, question: str, answer: Callable[[], Any]) -> Any:
        """What a repeated run did not come to, it does not do."""
        if question not in self.decisions:
            self.record(question, None if self.repeats else answer())
        return self.decisions[question]

    def record(self, question: str, answer: Any) -> None:
        self.decisions[question] = answer
        write_json(self._path, self.decisions)
