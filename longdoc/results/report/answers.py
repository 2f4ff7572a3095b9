"""The true and predicted labels of one test set as arrays, and the breakdowns that are drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longdoc.data.corpus import label_matrix, with_no_label
from longdoc.errors import LongdocError
from longdoc.results import NO_LABEL
from longdoc.results.report.runs import Run
from longdoc.results.statistics import class_f1, macro_f1

LENGTH_BANDS = 5
SMALLEST_BAND = 25


@dataclass
class LengthBand:
    shortest: int
    longest: int
    members: np.ndarray  # boolean, by document


class AnswerKey:
    """The truth that all of `runs` were tested on."""

    def __init__(self, runs: Sequence[Run]) -> None:
        rows = runs[0].predictions
        documents = [(row.id, _labels(row.label)) for row in rows]
        for run in runs[1:]:
            if [(row.id, _labels(row.label)) for row in run.predictions] != documents:
                raise LongdocError(
                    f"{runs[0].folder} and {run.folder} record the same test data, but their predictions.jsonl "
                    "files hold different ids or labels. Report on them separately, or repeat one of the runs."
                )
        task = runs[0].result.task
        named = [label for run in runs for label in run.result.task.classes]
        seen = {label for run in runs for row in run.predictions for label in _labels(row.prediction)}
        seen.update(label for _, labels in documents for label in labels)
        self._labels = list(dict.fromkeys([*named, *sorted(seen)]))
        self._none_class = task.multilabel and task.none_class
        self.multilabel = task.multilabel
        self.classes = [*self._labels, NO_LABEL] if self._none_class else self._labels
        self.truth = self._indicators([row.label for row in rows])
        self.bands = _length_bands(np.array([row.words for row in rows]))

    def predicted(self, run: Run) -> np.ndarray:
        return self._indicators([row.prediction for row in run.predictions])

    def f1_by_length(self, seeds: Sequence[np.ndarray]) -> np.ndarray:
        """Macro F1 in each band, over the classes that occur in it."""
        weights = np.stack([band.members for band in self.bands], axis=1).astype(float)
        return np.mean([macro_f1(self.truth, each, weights, count_absent=False) for each in seeds], axis=0)

    def f1_by_class(self, seeds: Sequence[np.ndarray]) -> np.ndarray:
        weights = np.ones((len(self.truth), 1))
        return np.nan_to_num([class_f1(self.truth, each, weights)[:, 0] for each in seeds]).mean(axis=0)

    def confusion(self, seeds: Sequence[np.ndarray]) -> np.ndarray:
        """Documents by true class (rows) and predicted class, as a mean over seeds."""
        return self.truth.T @ np.mean(seeds, axis=0)

    def _indicators(self, answers: Sequence[str | list[str] | None]) -> np.ndarray:
        table = label_matrix([_labels(answer) for answer in answers], self._labels)
        return with_no_label(table) if self._none_class else table


def _labels(answer: str | list[str] | None) -> list[str]:
    return [answer] if isinstance(answer, str) else sorted(answer or ())


def _length_bands(words: np.ndarray) -> list[LengthBand]:
    """Bands with about as many documents each. Documents of one length share a band."""
    count = min(max(len(words) // SMALLEST_BAND, 1), LENGTH_BANDS)
    band_of = np.searchsorted(np.quantile(words, np.arange(1, count) / count), words)
    members = [band_of == band for band in np.unique(band_of)]
    return [LengthBand(int(words[each].min()), int(words[each].max()), each) for each in members]
