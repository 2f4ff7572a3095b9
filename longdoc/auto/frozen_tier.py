"""The second tier: linear models on a frozen encoder's vectors. It reads more chunks while that helps and fits."""

import math
import time
from functools import partial

import numpy as np

from longdoc.auto.experts import vectors as vector_experts
from longdoc.auto.problem import Learnt
from longdoc.auto.search import WORTHWHILE, Search, weighted
from longdoc.auto.stack import Tier
from longdoc.auto.vector_store import VectorStore, frozen_encoder
from longdoc.models.experts.expert import unit_rows
from longdoc.models.experts.frozen import VIEWS, FrozenModel, all_chunks
from longdoc.results import duration

_NAMES = {"mean": "mean chunk", "first": "first chunk", "last": "last chunk", "chunks": "best chunk"}
_EXPECTED, _TRUST = {"earlier": 0.8, "mean chunk": 0.08, "first chunk": 0.05, "best chunk": 0.1}, 30.0
_FIRST_ROUND, _GROWTH = 2, 3  # chunks of each document
_ENOUGH_TO_JUDGE = 6  # chunks; with fewer, more are read whatever the gain so far
_SLACK = 1.1


def add_frozen(search: Search) -> None:
    started, training, plan = time.perf_counter(), search.training, search.plan
    texts, title = training.data.texts, f"Frozen encoder {training.settings.encoder.label}"
    search.announce(f"the frozen encoder {training.settings.encoder.label}")
    encoder = frozen_encoder(training.settings.encoder.name, search.problem.task, training)
    spans = [all_chunks(text, encoder) for text in texts]

    def chunks(most: int) -> list[str]:
        return [text[start:end] for text, own in zip(texts, spans, strict=True) for start, end in sorted(own[:most])]

    longest = max(map(len, spans))
    store = VectorStore(encoder, chunks(longest))
    fitting = search.tiers[0]["seconds"] / 5  # a first guess at the time that a round's experts and blend take

    def test_seconds(most: int) -> float:
        return search.test_share * store.pace * sum(map(len, chunks(most)))

    def needed(most: int) -> float:
        return _SLACK * (store.seconds_for(chunks(most)) + test_seconds(most) + fitting)

    def affordable(most: int) -> int | None:
        """The next round's chunks: several times as many, or what fits if that is still half as many again."""
        wanted = min(most * _GROWTH or _FIRST_ROUND, longest)
        for count in np.unique(np.linspace(min(most * 1.5 + 1, wanted), wanted, 5).astype(int))[::-1].tolist():
            if count > most and needed(count) <= plan.left():
                return count
        return None

    most, best = 0, None
    while count := plan.decide(question := f"chunks after {most}", partial(affordable, most)):
        deadline = math.inf if plan.repeats else plan.deadline - test_seconds(count)
        if (found := store.vectors(chunks(count), deadline)) is None:
            plan.record(question, None)
            break
        most, fitted_from, centre = count, time.perf_counter(), found.mean(0)
        vectors, bounds = unit_rows(found - centre), np.cumsum([0, *(len(own[:most]) for own in spans)])
        learnt: dict[str, Learnt] = {}
        for view in VIEWS if most > 1 else ["first"]:
            work = partial(vector_experts.learn, view=view, features=VIEWS[view](vectors, bounds))
            if expert := search.learn(f"{_NAMES[view]} of {most}", work, required=not learnt):
                learnt[_NAMES[view]] = expert
        tried = search.stack.with_tier(Tier({name: one.scores for name, one in learnt.items()}, _EXPECTED, _TRUST))
        fitting, gain = 2 * (time.perf_counter() - fitted_from), search.gain(tried)
        experts, shares = weighted(learnt, tried.final)
        helped = best is None or gain > max(best[0], 0) + WORTHWHILE / 2
        if helped:
            best = gain, tried, FrozenModel(search.problem.task, encoder, most, centre, experts), shares
        elif most >= _ENOUGH_TO_JUDGE:
            break

    training.seconds_saved += store.seconds_saved
    if best is None:
        search.say(f"{title}: no time. One chunk of each document would take about {duration(needed(1))}.")
        return
    gain, tried, model, shares = best
    title += f", on up to {model.most_chunks} chunks of each document"
    search.conclude("frozen", title, started, tried, model if gain > WORTHWHILE else None, experts=shares)
    search.tiers[-1] |= {"chunks": model.most_chunks}
    if gain > WORTHWHILE:
        plan.keep_back(test_seconds(model.most_chunks) * tried.final.sent)
