"""The best model so far, and what each tier added to it and cost."""

import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from longdoc.auto.plan import Plan
from longdoc.auto.problem import Learnt, OutOfTime, Problem
from longdoc.auto.stack import Stack, Step
from longdoc.models.base import Model, State
from longdoc.models.cascade import Cascade
from longdoc.models.experts.expert import Expert, experts_in, state_of
from longdoc.results import duration
from longdoc.storage import atomic, digest
from longdoc.training.base import Training

logger = logging.getLogger(__name__)

WORTHWHILE = 0.005  # the share of the held-out log loss that a tier must remove


@dataclass
class Search:
    training: Training
    problem: Problem
    plan: Plan
    stack: Stack
    model: Model | None = None
    tiers: list[dict[str, Any]] = field(default_factory=list)  # for result.json
    summary: list[str] = field(default_factory=list)

    @property
    def test_share(self) -> float:
        """The text that is still to be tested, for each character that is learnt from."""
        return self.training.workspace.test_characters / sum(map(len, self.training.data.texts))

    def learn(self, name: str, work: Callable[[Problem], Learnt | None], required: bool = False) -> Learnt | None:
        """An expert, or None if it does not apply or time runs out. A restart finds it in the scratch folder."""
        path, decided = self.training.workspace.scratch / f"expert-{digest(name)}.npz", self.plan.decisions.get(name)
        if decided and path.exists():
            with np.load(path) as kept:
                state = State(json.loads(kept["settings"].item()), arrays=dict(kept))
            self.training.seconds_saved += state.arrays["seconds"].item()
            return Learnt(experts_in(state)["it"], state.arrays["scores"])
        if not (required or decided) and (decided is False or self.plan.repeats or self.plan.left() <= 0):
            self.plan.record(name, False)
            return None
        started = time.perf_counter()
        try:
            learnt = work(replace(self.problem, deadline=math.inf if required or decided else self.plan.deadline))
        except OutOfTime:
            self.plan.record(name, False)
            return None
        if learnt:
            state = state_of({"it": learnt.expert})
            facts = {"scores": learnt.scores, "settings": json.dumps(state.settings)}
            with atomic(path) as draft:
                np.savez(draft, **state.arrays, **facts, seconds=time.perf_counter() - started)  # type: ignore[arg-type]
            self.plan.record(name, True)
        return learnt

    def gain(self, tried: Stack, rows: np.ndarray | None = None) -> float:
        """The share of the held-out log loss that `tried` removes."""
        return 1 - tried.loss(rows) / self.stack.loss(rows) if tried.final.weights.shares.any() else 0.0

    def conclude(self, tier: str, title: str, started: float, tried: Stack, model: Model | None, **facts: Any) -> None:
        """Report a tier, and with a `model` keep it."""
        seconds, score, step = time.perf_counter() - started, tried.macro_f1, tried.final
        change = f" ({100 * (score - self.stack.macro_f1):+.1f})" if self.model else ""
        verdict = "" if model else " It earned too little, and was dropped."
        if model and self.model and step.gate:
            verdict = f" Kept, for the {step.sent:.0%} of documents that the cheaper experts are least sure of."
            model = Cascade(self.problem.task, self.model, model, step.gate)
        self.say(f"{title}: macro F1 {100 * score:.1f}{change} on held-out documents, in {duration(seconds)}.{verdict}")
        record = {"macro_f1": score, "loss": tried.loss(), "seconds": seconds}
        self.tiers.append({"tier": tier, "kept": bool(model), "share_of_documents": float(step.sent)} | record | facts)
        self.training.workspace.tracker.log_epoch("tiers", len(self.tiers), record)
        if model:
            self.model, self.stack = model, tried

    def say(self, sentence: str) -> None:
        self.summary.append(sentence)

    def announce(self, step: str) -> None:
        logger.info("The best model so far scores %.1f macro F1. Trying %s.", 100 * self.stack.macro_f1, step)


def weighted(learnt: dict[str, Learnt], step: Step) -> tuple[dict[str, Expert], dict[str, float]]:
    """The experts that earned a place, with their weights multiplied in, and every expert's share."""
    weights = step.weights
    shares = dict(zip(learnt, weights.shares.tolist(), strict=True))
    experts = {name: learnt[name].expert.scaled(own) for name, own in zip(learnt, weights.by_class.T, strict=True)}
    return {name: expert for name, expert in experts.items() if shares[name]}, shares
