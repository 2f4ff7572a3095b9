"""For each label, a model of the passage that shows it, learnt from the documents' labels alone.

A document scores as its best passage. Learning alternates: find each document's best passage, and fit an SVM to those.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.solvers import Association, Fit, by_label, inverse_frequency, svm, top
from longdoc.data.words import WORDS
from longdoc.models.experts.counts import Counts, Vocabulary
from longdoc.models.experts.expert import Features, tf_idf
from longdoc.models.experts.sparse import VIEWS

_TERMS, _FIRST_TERMS, _TURNS = 2000, 8, 4
_NAME_BONUS = 0.5  # to the terms that have a word of the label's own name
_STEM = 5  # letters by which a word matches
_MOST_NEGATIVES = 2000  # documents, for each turn


def learn(problem: Problem, counts: Counts) -> Learnt:
    matrix, bounds = VIEWS["passages"](counts)
    assert bounds is not None
    idf, terms, named = np.sqrt(inverse_frequency(matrix)), counts.terms(2), _named_terms(counts.vocabulary)
    matrix = tf_idf(matrix, idf)
    by_column, names = matrix.tocsc(), problem.task.classes[-problem.labels.shape[1] :]

    def learner(train: np.ndarray) -> Callable[[int, np.ndarray], Fit]:
        association = Association(terms, train)

        def fit(label: int, members: np.ndarray) -> Fit:
            columns = top(association.strength(members) * (1 + _NAME_BONUS * named(names[label])), _TERMS)
            passages, start = by_column[:, columns].tocsr(), np.arange(len(columns)) < _FIRST_TERMS
            fitted = best_passages(Features(passages, bounds), start, train, members, _TURNS, problem.seed)
            return fitted._replace(columns=columns)

        return fit

    expert, scores = by_label(problem, "passages", Features(matrix, bounds), learner)
    return Learnt(replace(expert, idf=idf), scores)


def best_passages(
    features: Features, start: np.ndarray, train: np.ndarray, members: np.ndarray, turns: int, seed: int, **options: Any
) -> Fit:
    """From the weights `start`. The passages that have once misled it stay among the negative examples."""
    matrix, bounds = features
    assert bounds is not None
    owner, fit = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), Fit(start, start.astype(np.float32), 0.0)
    negatives = np.zeros(0, dtype=int)
    for _ in range(turns):
        scores = matrix @ fit.weights
        highest = np.flatnonzero(scores == np.maximum.reduceat(scores, bounds[:-1])[owner])
        best = highest[np.searchsorted(highest, bounds[train])]
        misleading = best[~members][top(scores[best[~members]], max(_MOST_NEGATIVES, members.sum()))]
        negatives = np.union1d(negatives, misleading)
        rows = np.concatenate([best[members], negatives])
        fit = svm(matrix[rows], np.arange(len(rows)) < members.sum(), seed, class_weight="balanced", **options)
    return fit


def _named_terms(vocabulary: Vocabulary) -> Callable[[str], np.ndarray]:
    stems = np.array([word[:_STEM] for word in vocabulary.words], dtype=str)
    first, second = np.divmod(vocabulary.phrases[0], max(len(stems), 1))

    def named(name: str) -> np.ndarray:
        words = np.isin(stems, [word[:_STEM] for word in WORDS.split(name.replace("_", " ")) if len(word) > 3])
        return np.concatenate([words, words[first] | words[second]])

    return named
