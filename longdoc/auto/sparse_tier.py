"""The first tier: linear models on counts of words and characters. It always leaves a model."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from longdoc.auto.experts import passages, phrases, ratios, style, tfidf
from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.search import Search, weighted
from longdoc.auto.shortcuts import shortcuts
from longdoc.auto.stack import Tier
from longdoc.data.words import WordRules
from longdoc.errors import LongdocError
from longdoc.models.experts.counts import Counts, Vocabulary
from longdoc.models.experts.sparse import SparseModel, word_sequences
from longdoc.progress import progress

# By what they tend to add for their time.
EXPERTS: dict[str, Callable[[Problem, Counts], Learnt | None]] = {
    "words": partial(tfidf.learn, view="words"),
    "opening": partial(tfidf.learn, view="first 60"),
    "phrases": phrases.learn,
    "first page": partial(tfidf.learn, view="first 200"),
    "ending": partial(tfidf.learn, view="last 100"),
    "style": style.learn,
    "any label": ratios.learn_any_label,
    "characters": lambda problem, counts: tfidf.learn(problem, counts, "characters") if counts.pieces.nnz else None,
    "passages": passages.learn,
    "word ratios": ratios.learn,
}
# Their usual weights, which decide where there are few documents.
_EXPECTED = {"words": 0.25, "characters": 0.45, "word ratios": 0.5, "phrases": 0.25, "passages": 0.15, "opening": 0.1}
_TRUST = 8.0
_BLENDING_SECONDS = 6e-5  # for each held-out score, up to the blend's sample


def add_sparse(search: Search) -> None:
    started, texts, problem = time.perf_counter(), search.training.data.texts, search.problem
    rules = WordRules(strip_arabic_marks=search.training.settings.normalize_arabic)
    sequences = word_sequences(texts, rules)
    vocabulary = Vocabulary.learn(sequences.take(sorted({text: row for row, text in enumerate(texts)}.values())))
    if not vocabulary.words:
        raise LongdocError("No two documents have a word in common, so there is nothing to learn. Check dataset.text.")
    counts = Counts(vocabulary, sequences)
    blending = _BLENDING_SECONDS * min(search.stack.truth.size, 400_000)
    search.plan.keep_back(blending + 3 * search.test_share * (time.perf_counter() - started))

    learnt: dict[str, Learnt] = {}
    for name, learn in progress(EXPERTS.items(), "Sparse experts"):
        if expert := search.learn(name, partial(learn, counts=counts), required=not learnt):
            learnt[name] = expert
    tried = search.stack.with_tier(Tier({name: one.scores for name, one in learnt.items()}, _EXPECTED, _TRUST))
    search.plan.keep_back(-blending)

    experts, shares = weighted(learnt, tried.final)
    experts = experts or {"words": learnt["words"].expert.scaled(np.zeros(len(problem.task.classes)))}
    first = next(iter(experts))
    experts[first] = replace(experts[first], bias=experts[first].bias + tried.final.weights.bias)
    # One label among several usually rests on a passage, and a document's one class on all of its words.
    by_passage = "passages" in learnt and (problem.task.multilabel or shares["passages"] > 0.3)
    explainer = learnt["passages"].expert if by_passage else None if shares["words"] else learnt["words"].expert
    model = SparseModel(problem.task, rules, vocabulary, experts, explainer)
    search.conclude("sparse", "Sparse experts", started, tried, model, experts=shares)
    kept = [f"{name} {share:.0%}" for name, share in sorted(shares.items(), key=lambda pair: -pair[1]) if share]
    lists = {
        "Kept, with their weights": kept,
        "Dropped": [name for name, share in shares.items() if not share],
        "No time for": [name for name in EXPERTS if search.plan.decisions.get(name) is False],
    }
    search.say("  " + " ".join(f"{title}: {', '.join(names)}." for title, names in lists.items() if names))
    for sentence in shortcuts(search, counts, learnt.get("opening")):
        search.say(sentence)
