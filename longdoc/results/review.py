"""The labels that a model disagrees with, where it scored the document without having learnt from it."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from longdoc.data.corpus import Task
from longdoc.errors import LongdocError
from longdoc.models.calibration import Calibrator
from longdoc.results import Row, metrics


@dataclass(frozen=True)
class HeldOut:
    task: Task
    ids: Sequence[str]
    truth: np.ndarray  # [documents, classes]
    probabilities: np.ndarray

    @classmethod
    def of_run(cls, run: Path, task: Task, calibrator: Calibrator) -> Self:
        """The run's test documents, and those that its method held out."""
        tested, held_out = run / "predictions.jsonl", run / "held_out.npz"
        if not tested.is_file() and not held_out.is_file():
            raise LongdocError(f"{run} has no held-out scores. Give the folder of a run, and not its model alone.")
        try:
            lines = tested.read_bytes().splitlines() if tested.is_file() else []
            rows = [row for row in map(json.loads, lines) if "probabilities" in row]
            ids, truth = [row["id"] for row in rows], metrics.truth_and_predictions(rows, task)[0]
            table = np.reshape([[row["probabilities"][one] for one in task.classes] for row in rows], truth.shape)
            if held_out.is_file():
                with np.load(held_out) as kept:
                    others = ~np.isin(kept["ids"], ids)  # cross-validation has tested them all
                    ids, truth = ids + kept["ids"][others].tolist(), np.vstack([truth, kept["targets"][others]])
                    table = np.vstack([table, calibrator.probabilities(kept["logits"][others])])
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise LongdocError(f"The held-out scores in {run} are damaged: {error}") from error
        return cls(task, ids, truth, table)

    def doubtful(self) -> list[Row]:
        """Where the model prefers another label, by how little chance it gives to the given one.

        The other label's lead would rank worse: it favours the model's own confident mistakes.
        """
        truth, table = self.truth, self.probabilities
        if self.task.multilabel:
            preferred, chance = table > 0.5, np.where(truth, table, 1 - table).min(1)
        else:
            preferred, chance = table == table.max(1, keepdims=True), (table * truth).sum(1)
        differs = (preferred != truth).any(1) if self.task.multilabel else ~(preferred & truth).any(1)
        return [
            {
                "id": self.ids[row],
                "label": self._cell(truth[row]),
                "prediction": self._cell(preferred[row]),
                "probabilities": dict(zip(self.task.classes, table[row].tolist(), strict=True)),
            }
            for row in np.argsort(chance, kind="stable")
            if differs[row]
        ]

    def _cell(self, marks: np.ndarray) -> str | list[str]:
        labels = [self.task.classes[column] for column in np.flatnonzero(marks)]
        return labels if self.task.multilabel else labels[0]
