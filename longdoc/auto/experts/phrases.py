"""For each label, a few telling words, pairs of words and character n-grams, chosen by an L1 penalty."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression

from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.solvers import Association, Fit, by_label, scaled_columns, top
from longdoc.models.experts.counts import Counts
from longdoc.models.experts.sparse import VIEWS

_CANDIDATES = 300


def learn(problem: Problem, counts: Counts) -> Learnt:
    features = VIEWS["terms"](counts)
    by_column = features.matrix.tocsc()
    model = LogisticRegression(l1_ratio=1, solver="newton-cd", tol=1e-3)

    def learner(train: np.ndarray) -> Callable[[int, np.ndarray], Fit]:
        association = Association(features.matrix, train)

        def fit(label: int, members: np.ndarray) -> Fit:
            columns = top(np.abs(association.strength(members)), _CANDIDATES)
            inside = association.among(members)[columns]
            outside = association.holders[columns] - inside
            # A term that is lopsided between the two sides is made larger, so that the penalty takes it last.
            ratios = np.abs(np.log((inside + 1) / (members.sum() + 2) * ((~members).sum() + 2) / (outside + 1))) / 3
            model.fit(scaled_columns(by_column[:, columns].tocsr()[train], ratios), members)
            return Fit(columns, model.coef_[0] * ratios, model.intercept_[0])

        return fit

    return by_label(problem, "terms", features, learner)
