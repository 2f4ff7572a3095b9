"""The methods that share one test set: their scores, verdicts and costs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from longdoc.results.report.answers import AnswerKey
from longdoc.results.report.grouping import Configuration, contenders
from longdoc.results.report.runs import Run
from longdoc.results.result import Cost, Hardware, Metrics, Record, Result
from longdoc.results.statistics import (
    Interval,
    Scores,
    Verdict,
    bootstrap,
    difference_interval,
    mean_interval,
    verdict_of,
)

SCORE_TOLERANCE = 1e-3


@dataclass
class ComparedMethod:
    name: str
    search: list[Configuration]  # the chosen one first
    predicted: list[np.ndarray]  # by seed
    scores: Scores
    interval: Interval
    difference: Interval | None  # from the best, which has none
    verdict: Verdict
    hardware: Hardware  # that the cost was measured on

    @property
    def runs(self) -> list[Run]:
        return self.search[0].runs

    @property
    def result(self) -> Result:
        """For what all of the row's runs have in common."""
        return self.runs[0].result

    @property
    def validation(self) -> float:
        return self.search[0].validation

    @property
    def test(self) -> Metrics:
        return Metrics.model_validate(_means([run.test for run in self.runs]))

    @property
    def cost(self) -> Cost:
        return Cost(**_means([run.result.cost for run in self.runs if run.result.hardware == self.hardware]))

    @property
    def unread_share(self) -> float:
        return fmean(run.result.data.unread_share for run in self.runs)

    @property
    def noise_unmeasured(self) -> bool:
        return len(self.runs) == 1


@dataclass
class Comparison:
    title: str
    rows: list[ComparedMethod]  # the best on validation first
    key: AnswerKey
    margin: float
    level: float

    @property
    def best(self) -> ComparedMethod:
        return self.rows[0]

    @property
    def majority(self) -> Metrics:
        return self.best.result.majority

    @property
    def linear(self) -> ComparedMethod | None:
        return next((row for row in self.rows if row.result.method == "linear"), None)

    @property
    def hardware(self) -> list[Hardware]:
        return list(dict.fromkeys(row.hardware for row in self.rows))

    @property
    def good_enough(self) -> list[ComparedMethod]:
        return self.with_verdict(Verdict.BEST) + self.with_verdict(Verdict.AS_GOOD)

    def with_verdict(self, verdict: Verdict) -> list[ComparedMethod]:
        return [row for row in self.rows if row.verdict == verdict]

    def cheapest(self, cost: str = "train_seconds") -> ComparedMethod | None:
        """Of the best and those shown to be as good. None when they ran on different hardware."""
        if len({row.hardware for row in self.good_enough}) > 1:
            return None
        return min(self.good_enough, key=lambda row: getattr(row.cost, cost))

    @property
    def to_ship(self) -> ComparedMethod | None:
        """The quickest to predict with of those that learnt something and are not shown to be worse.

        None when there is none, or when they ran on different hardware.
        """
        return self._quickest(self.rows)

    @property
    def close_to_best(self) -> ComparedMethod | None:
        """As `to_ship`, of those whose measured score is within the margin of the best's."""
        return self._quickest([row for row in self.rows if not self.scores_clearly_less(row)])

    def scores_clearly_less(self, row: ComparedMethod) -> bool:
        return self.best.scores.mean - row.scores.mean > self.margin

    def _quickest(self, candidates: list[ComparedMethod]) -> ComparedMethod | None:
        floor = self.majority.macro_f1 + SCORE_TOLERANCE
        rows = [row for row in candidates if row.verdict != Verdict.WORSE and row.scores.mean > floor]
        if len({row.hardware for row in rows}) != 1:
            return None
        return min(rows, key=lambda row: (row.cost.predict_seconds, row.cost.train_seconds))

    @property
    def encoders(self) -> list[str]:
        return list(dict.fromkeys(row.result.encoder for row in self.rows if row.result.encoder))

    def rests_on_one_seed(self, row: ComparedMethod) -> bool:
        return row.noise_unmeasured or self.best.noise_unmeasured


@dataclass
class Report:
    comparisons: list[Comparison]
    unfinished: list[Path]
    repeats: list[Path]
    untested: list[Run]


def compare(title: str, runs: Sequence[Run], margin: float, level: float) -> Comparison:
    field = contenders(_on_shared_machines(runs))
    key = AnswerKey([run for contender in field for run in contender.chosen.runs])
    predicted = [[key.predicted(run) for run in contender.chosen.runs] for contender in field]
    scores = bootstrap(key.truth, predicted, count_absent=key.multilabel)
    candidates = sum(len(contender.search) for contender in field)
    machines = [dict.fromkeys(run.result.hardware for run in contender.chosen.runs) for contender in field]
    # A row that ran on several machines is costed on the one that it shares with most other rows.
    widest_first = [hardware for hardware, _ in Counter(each for used in machines for each in used).most_common()]
    rows: list[ComparedMethod] = []
    for contender, seeds, own, used in zip(field, predicted, scores, machines, strict=True):
        difference = None
        if rows:
            difference = difference_interval(own, scores[0], level, comparisons=len(field) - 1, candidates=candidates)
        rows.append(
            ComparedMethod(
                name=contender.name,
                search=contender.search,
                predicted=seeds,
                scores=own,
                interval=mean_interval(own, level),
                difference=difference,
                verdict=verdict_of(difference, margin) if difference else Verdict.BEST,
                hardware=min(used, key=widest_first.index),
            )
        )
    return Comparison(title, rows, key, margin, level)


def _on_shared_machines(runs: Sequence[Run]) -> list[Run]:
    """A run that needs no torch is costed beside the others of its machine, whichever device they took there."""
    others = [run.result for run in runs if run.result.hardware.device != run.result.processor]
    hardware = {result.processor: result.hardware for result in others}
    return [
        Run(run.folder, run.result.model_copy(update={"hardware": hardware[run.result.processor]}))
        if run.result.hardware.device == run.result.processor and run.result.processor in hardware
        else run
        for run in runs
    ]


def _means(records: Sequence[Record]) -> dict[str, float]:
    return {name: fmean(getattr(record, name) for record in records) for name, _ in records[0]}
