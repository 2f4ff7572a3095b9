"""A linear model on TF-IDF: of words, of character n-grams, or of one end of the document."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.solvers import Fit, by_label, inverse_frequency, kernel_ridge, svm, telling_rows
from longdoc.models.experts.counts import Counts
from longdoc.models.experts.expert import Features, tf_idf
from longdoc.models.experts.sparse import VIEWS

_MOST_FOR_KERNEL = 3000  # documents; its time grows with their cube


def learn(problem: Problem, counts: Counts, view: str) -> Learnt:
    matrix = VIEWS[view](counts).matrix
    idf = inverse_frequency(matrix)
    matrix = tf_idf(matrix, idf)

    def learner(train: np.ndarray) -> Callable[[int, np.ndarray], Fit]:
        def fit(label: int, members: np.ndarray) -> Fit:
            rows = telling_rows(matrix, train, members, problem.seed)
            return svm(matrix[train[rows]], members[rows], problem.seed, C=0.5)

        return fit

    small = matrix.shape[0] <= _MOST_FOR_KERNEL
    expert, scores = (
        kernel_ridge(problem, view, matrix) if small else by_label(problem, view, Features(matrix), learner)
    )
    return Learnt(replace(expert, idf=idf), scores)
