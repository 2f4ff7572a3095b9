"""The third tier: longdoc's neural methods, each trained without one fold, whose scores on it set its weight."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from longdoc.auto.search import WORTHWHILE, Search
from longdoc.auto.stack import Tier
from longdoc.auto.vector_store import frozen_encoder, seconds_a_character
from longdoc.config.composer import job_settings
from longdoc.encoder.engine import token_limit
from longdoc.encoder.loading import pretrained_config, pretrained_tokenizer
from longdoc.models.cascade import Gate
from longdoc.results import duration
from longdoc.training.base import Trained, Training, TrainingData, configured_method

_EPOCHS = 3
_FEWEST_HELD_OUT = 40  # documents; fewer cannot show a gain
_EXPECTED, _TRUST = {"earlier": 0.8, "network": 0.25}, 20.0
_BACKWARD = 3.3  # the time of a training pass, in forward passes
_LONG_INPUT = 1500  # tokens at which attention doubles the time of each
_START_SECONDS = 10
# Each method's inputs, the best first: tokens in one, and how many of a document an epoch trains on.
_METHODS = {"truncation": [(512, 1), (256, 1), (128, 1)], "hybrid": [(128, 4)]}


def add_fine_tuned(search: Search, encoder: str, label: str) -> None:
    problem, texts = search.problem, search.training.data.texts
    held = problem.folds == problem.folds.max()  # with dates, the newest
    if held.sum() < _FEWEST_HELD_OUT or held.all():
        search.say("Fine-tuning: not tried, because too few documents can be held out to show a gain.")
        return
    sample = [text[:600] for text in texts[:: len(texts) // 2048 + 1]]
    pace = seconds_a_character(frozen_encoder(encoder, problem.task, search.training, final=False), sample)
    characters = sum(map(len, sample)) / sum(map(len, pretrained_tokenizer(encoder)(sample)["input_ids"]))
    tokens, limit = np.array([len(text) / characters for text in texts]), token_limit(pretrained_config(encoder))

    def seconds(method: str, size: int, chunks: int, epochs: int) -> tuple[float, float]:
        """Of training, and of the test."""
        trained = np.minimum(tokens, size * chunks)
        read = tokens if method == "hybrid" else trained
        passes = epochs * (_BACKWARD * trained[~held].sum() + read[held].sum()) + read.sum()
        each = pace * characters * (1 + size / _LONG_INPUT)
        return _START_SECONDS + each * passes, each * read.sum() * search.test_share

    def affordable(method: str) -> dict[str, Any] | None:
        for epochs in (_EPOCHS, _EPOCHS - 1):
            for size, chunks in _METHODS[method]:
                train, test = seconds(method, size := min(size, limit), chunks, epochs)
                if train + test <= search.plan.left():
                    return {"max_tokens": size, "epochs": epochs, "seconds": 0.85 * (search.plan.left() - test)}
        return None

    for method, inputs in _METHODS.items():
        title = f"Fine-tuned {method} with {label}"
        if not (choice := search.plan.decide(method, partial(affordable, method))):
            least = sum(seconds(method, *inputs[-1], _EPOCHS - 1))
            search.say(f"{title}: no time. It would take about {duration(least)} more.")
            return
        search.announce(f"{method}, fine-tuned for {choice['epochs']} epochs")
        started, trained = time.perf_counter(), _train(search, method, choice, encoder, held)
        scored, scores = held[problem.held_out], np.zeros(search.stack.truth.shape, dtype=np.float32)
        scores[scored] = trained.logits
        tried = search.stack.with_tier(Tier({"network": scores}, _EXPECTED, _TRUST, scored))
        final, gate = tried.final, tried.final.gate
        assert isinstance(gate, Gate)
        final = replace(final, gate=replace(gate, second_weight=final.weights.by_class[:, 0]))
        tried, helps = replace(tried, steps=(*tried.steps[:-1], final)), search.gain(tried, scored) > WORTHWHILE
        search.conclude("fine_tuned", title, started, tried, trained.model if helps else None, method=method)
        if helps:
            search.plan.keep_back(seconds(method, *inputs[0], 1)[1] * final.sent)
        if np.median(tokens) <= choice["max_tokens"] or not (helps or _reads_far(search.tiers)):
            return


def _reads_far(tiers: Sequence[dict[str, Any]]) -> bool:
    """Whether the frozen encoder gained by reading past a document's ends, which promises a gain from `hybrid`."""
    return any(tier["kept"] and tier.get("chunks", 0) > 2 for tier in tiers)


def _train(search: Search, method: str, choice: dict[str, Any], encoder: str, held: np.ndarray) -> Trained:
    outer, data = search.training, search.training.data
    job, own = outer.settings, job_settings({"method": method})["method"] | {"max_tokens": choice["max_tokens"]}
    guard = {} if search.plan.repeats else {"max_time": {"seconds": int(choice["seconds"])}}
    job = job.model_copy(
        update={
            "method": own | ({"linear": False, "opening_words": None} if method == "hybrid" else {}),
            "encoder": job.encoder.model_copy(update={"name": encoder}),
            "train": job.train.model_copy(update={"epochs": choice["epochs"]}),
            "trainer": job.trainer | guard,
        }
    )
    sides = ([data.documents[row] for row in np.flatnonzero(side)] for side in (~held, held))
    train, validation = sides
    training = Training(job, TrainingData(data.task, train, validation, data.max_words), outer.workspace)
    kind = configured_method(job)
    trained = kind.learn_from(kind.settings_of(job), training)
    outer.stages |= {f"{method}_{name}": stage for name, stage in training.stages.items()}
    outer.seconds_saved += max(training.seconds_saved, 0)
    return trained
