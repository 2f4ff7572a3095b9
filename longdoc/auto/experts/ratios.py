"""An SVM on the presence of phrases, each scaled by its naive Bayes log ratio (Wang and Manning, 2012)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.solvers import Association, Fit, by_label, scaled_columns, svm, telling_rows
from longdoc.data.corpus import Task
from longdoc.models.experts.counts import Counts
from longdoc.models.experts.sparse import VIEWS

_FEWEST = 10  # documents with no label, and with one, to learn the difference from


def learn(problem: Problem, counts: Counts) -> Learnt:
    features = VIEWS["presence"](counts)

    def learner(train: np.ndarray) -> Callable[[int, np.ndarray], Fit]:
        association = Association(features.matrix, train)

        def fit(label: int, members: np.ndarray) -> Fit:
            inside = association.among(members) + 1
            outside = association.holders - inside + 2
            ratios = np.log(inside / outside * (outside.sum() / inside.sum())) if len(inside) else inside
            rows = telling_rows(features.matrix, train, members, problem.seed)
            fitted = svm(scaled_columns(features.matrix[train[rows]], ratios), members[rows], problem.seed)
            return fitted._replace(weights=fitted.weights * ratios)

        return fit

    return by_label(problem, "presence", features, learner)


def learn_any_label(problem: Problem, counts: Counts) -> Learnt | None:
    """Whether a document has a label at all. All labelled documents teach this, so rare labels gain most from it."""
    labelled, classes = problem.targets.max(1, keepdims=True), problem.targets.shape[1]
    if not _FEWEST <= labelled.sum() <= len(labelled) - _FEWEST or classes > 200:  # each class holds all the weights
        return None
    expert, scores = learn(replace(problem, task=Task(("any",), multilabel=True), targets=labelled), counts)
    weight = sparse.hstack([expert.weight] * classes, format="csr")
    return Learnt(replace(expert, weight=weight, bias=expert.bias.repeat(classes)), scores.repeat(classes, axis=1))
