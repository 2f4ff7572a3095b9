"""Tier upon tier: each blends its experts with the logits so far, and decides which documents need them.

Every choice is made again without each quarter of the documents, so that the estimate is not flattered by them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from longdoc.auto.blending import Weights, blend
from longdoc.auto.problem import Problem
from longdoc.data.corpus import Task
from longdoc.models.calibration import Calibrator, best_thresholds, cross_entropy
from longdoc.models.cascade import Gate, margins
from longdoc.results.metrics import macro_f1

_QUARTERS = 4
_CHANGED_SHARE = 0.003  # of the documents may keep a decision that the slower tier would have changed
_COST = 0.003  # of macro F1, at most, for the same


@dataclass(frozen=True)
class Tier:
    scores: dict[str, np.ndarray]  # by expert, for the held-out documents
    expected: dict[str, float]  # weights, before the scores are seen; `earlier` is the blend so far
    trust: float = 2.0  # in those
    scored: np.ndarray | None = None  # which documents have scores, if not all


@dataclass(frozen=True)
class Step:
    """One tier, fitted to some documents."""

    weights: Weights  # of its own experts
    gate: Gate | None
    logits: np.ndarray  # of all held-out documents
    calibrator: Calibrator
    sent: float  # the share of documents that reach this tier


@dataclass(frozen=True)
class Stack:
    task: Task
    truth: np.ndarray
    quarters: np.ndarray
    threshold: float | None  # the user's
    steps: tuple[Step, ...] = ()  # the last tier's: fitted without each quarter, and then to all

    @classmethod
    def of(cls, problem: Problem, threshold: float | None) -> Self:
        parts = np.unique(problem.parts[problem.held_out], return_inverse=True)[1]
        if parts.max() < _QUARTERS - 1:  # a large corpus, of which little is held out, or a tiny one
            parts = np.arange(len(parts))
        return cls(problem.task, problem.targets[problem.held_out], parts % _QUARTERS, threshold)

    def with_tier(self, tier: Tier) -> Self:
        scores = np.stack(list(tier.scores.values()), axis=-1, dtype=np.float32)
        samples = [self.quarters != quarter for quarter in [*np.unique(self.quarters), None]]
        earlier = self.steps or [None] * len(samples)
        return replace(self, steps=tuple(self._step(tier, scores, *one) for one in zip(samples, earlier, strict=True)))

    def alone(self, tier: Tier) -> float:
        """The macro F1 of these experts with no others."""
        step = self._step(tier, np.stack(list(tier.scores.values()), axis=-1), np.ones(len(self.truth), bool), None)
        return macro_f1(self.truth, step.calibrator.predict(step.logits), self.task)

    @property
    def final(self) -> Step:
        return self.steps[-1]

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Logits and predictions, each from choices that were made without its document."""
        logits, predicted = np.zeros_like(self.final.logits), np.zeros_like(self.truth)
        for quarter, step in zip(np.unique(self.quarters), self.steps, strict=False):
            rows = self.quarters == quarter
            logits[rows], predicted[rows] = step.logits[rows], step.calibrator.predict(step.logits[rows])
        return logits, predicted

    @property
    def macro_f1(self) -> float:
        return macro_f1(self.truth, self.held_out[1], self.task)

    def loss(self, rows: np.ndarray | None = None) -> float:
        chosen = slice(None) if rows is None else rows
        return cross_entropy(self.held_out[0][chosen], self.truth[chosen], self.task.multilabel)[0]

    def _step(self, tier: Tier, scores: np.ndarray, sample: np.ndarray, earlier: Step | None) -> Step:
        scored = np.ones(len(sample), dtype=bool) if tier.scored is None else tier.scored
        names, rows, multilabel = list(tier.scores), sample & scored, self.task.multilabel
        if earlier:
            names, scores = ["earlier", *names], np.concatenate([earlier.logits[:, :, None], scores], axis=-1)
        expected = np.array([tier.expected.get(name, 0.0) for name in names])
        weights = blend(scores[rows], self.truth[rows], multilabel, expected, tier.trust, stacked=bool(earlier))
        logits = weights.logits(scores)
        if not earlier:
            return Step(weights, None, logits, self._calibrator(logits[sample], self.truth[sample]), 1.0)
        offset = np.array(earlier.calibrator.bias) - special.logit(earlier.calibrator.thresholds or 0.5)
        clarity = margins(earlier.logits + offset, multilabel)
        margin = self._margin(clarity[rows], earlier, logits, rows)
        logits = np.where(((clarity < margin) & scored)[:, None], logits, earlier.logits)
        own = Weights(weights.by_class[:, 1:], weights.bias, weights.shares[1:])
        gate = Gate(weights.by_class[:, 0], np.ones_like(weights.bias), weights.bias, offset, np.array([margin]))
        return Step(own, gate, logits, self._calibrator(logits[sample], self.truth[sample]), (clarity < margin).mean())

    def _margin(self, clarity: np.ndarray, earlier: Step, logits: np.ndarray, rows: np.ndarray) -> float:
        """The smallest at which the documents that go no further lose next to nothing. A quarter always go on."""
        before, after = (earlier.calibrator.predict(one[rows]) for one in (earlier.logits, logits))
        truth, changed = self.truth[rows], (before != after).any(1)
        wanted = macro_f1(truth, after, self.task) - _COST
        for margin in np.quantile(clarity, np.arange(5, 20) / 20):
            sure = clarity >= margin
            mixed = np.where(sure[:, None], before, after)
            if (changed & sure).mean() <= _CHANGED_SHARE and macro_f1(truth, mixed, self.task) >= wanted:
                return float(margin)
        return np.inf

    def _calibrator(self, logits: np.ndarray, truth: np.ndarray) -> Calibrator:
        """The blend's logits are calibrated, so this only sets the decisions for macro F1."""
        plain = Calibrator.identity(self.task)
        if self.task.multilabel:
            given = [self.threshold] * truth.shape[1]
            thresholds = given if self.threshold else best_thresholds(special.expit(logits))
            return plain.model_copy(update={"thresholds": thresholds})
        lift = -0.5 * np.log(truth.sum(0) + 1.0)  # rare classes count as much as common ones in macro F1
        lifted = plain.model_copy(update={"bias": (lift - lift.mean()).tolist()})
        return max((plain, lifted), key=lambda one: macro_f1(truth, one.predict(logits), self.task))
