"""Experts on a frozen encoder's vectors: ridge regression on one vector for a document, or each label's best chunk."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from longdoc.auto.experts.passages import best_passages
from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.solvers import Fit, by_label, dense_ridge
from longdoc.models.experts.expert import Expert, Features

_TURNS = 2


def learn(problem: Problem, view: str, features: Features) -> Learnt:
    matrix, bounds = features
    if bounds is None:
        weights, bias, scores = dense_ridge(problem, matrix)
        return Learnt(Expert(view, sparse.csr_array(weights), bias), scores)
    means = np.add.reduceat(matrix, bounds[:-1]) / np.diff(bounds)[:, None].astype(np.float32)

    def learner(train: np.ndarray) -> Callable[[int, np.ndarray], Fit]:
        known = means[train]
        whitening = np.linalg.inv(known.T @ known + np.eye(known.shape[1], dtype=np.float32))

        def fit(label: int, members: np.ndarray) -> Fit:
            start = whitening @ ((members - members.mean()) @ known)
            return best_passages(features, start, train, members, _TURNS, problem.seed, C=0.3)

        return fit

    return by_label(problem, view, features, learner)
