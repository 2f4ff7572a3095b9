"""The two ways in which experts get held-out scores: ridge regression in closed form, or a fit for each fold."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from longdoc.auto.problem import Learnt, Problem
from longdoc.models.experts.counts import holders
from longdoc.models.experts.expert import Expert, Features, with_values

_MOST_WEIGHTS = 4_000_000  # of one expert; past this each class keeps its largest
_NEGATIVES, _NEGATIVES_FOR_EACH_POSITIVE = 2000, 3


class Fit(NamedTuple):
    """One label's linear score."""

    columns: np.ndarray
    weights: np.ndarray
    bias: float


def by_label(
    problem: Problem, view: str, features: Features, learner: Callable[[np.ndarray], Callable[[int, np.ndarray], Fit]]
) -> Learnt:
    """Fit each label against the rest, without each fold in turn and then on all documents.

    `learner` takes the training documents' positions. What it returns takes a label's number, and which have it.
    """
    labels, folds = problem.labels, np.unique(problem.folds[problem.held_out])
    count, width = labels.shape[1], features.matrix.shape[1]
    scores = np.zeros(problem.targets.shape, dtype=np.float32)
    for done, fold in enumerate([*folds, None]):
        train = np.flatnonzero(problem.folds != fold)
        learn, fits = learner(train), []
        for label in problem.each(count, done * count, (len(folds) + 1) * count):
            members = labels[train, label]
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the blend judges the result
                fits.append(learn(label, members) if members.any() and not members.all() else _constant(members))
            fits[-1] = _largest(fits[-1], count)
        expert = _expert(problem, view, fits, width)
        if fold is not None:
            scores[problem.folds == fold] = expert.scores(_documents(features, np.flatnonzero(problem.folds == fold)))
    return Learnt(expert, scores[problem.held_out])


def svm(matrix: Any, members: np.ndarray, seed: int, columns: np.ndarray | None = None, **options: Any) -> Fit:
    if not matrix.shape[1]:
        return _constant(members)
    machine = LinearSVC(dual=True, tol=0.1, random_state=seed, **options).fit(matrix, members)
    weights = machine.coef_[0].astype(np.float32)
    return Fit(np.arange(len(weights)) if columns is None else columns, weights, machine.intercept_[0])


def telling_rows(matrix: sparse.csr_array, train: np.ndarray, members: np.ndarray, seed: int) -> np.ndarray:
    """Positions in `train`: a label's documents, and others in proportion, so that a rare label costs little.

    Half of the others are those most like the label's documents, and half are drawn at random.
    """
    positives, others = np.flatnonzero(members), np.flatnonzero(~members)
    wanted = max(_NEGATIVES, _NEGATIVES_FOR_EACH_POSITIVE * len(positives))
    if len(others) <= 1.5 * wanted:
        return np.arange(len(train))
    others = np.random.default_rng(seed).permutation(others)[: 10 * wanted]
    drawn, rest = np.split(others, [wanted // 2])
    direction = matrix[train[positives]].mean(0) - matrix[train[drawn]].mean(0)
    likeness = matrix[train[rest]] @ direction if 3 * len(rest) < len(train) else (matrix @ direction)[train[rest]]
    return np.concatenate([positives, drawn, rest[np.argsort(-likeness, kind="stable")[: wanted // 2]]])


class Association:
    """How strongly each term goes with a label, among some documents."""

    def __init__(self, counts: sparse.csr_array, train: np.ndarray) -> None:
        self._counts, self._train = counts, train
        self.holders = holders(counts[train]).astype(np.float32)
        self._spread = np.sqrt((self.holders + 2) * (len(train) - self.holders + 2))

    def among(self, members: np.ndarray) -> np.ndarray:
        """How many of the label's documents have each term."""
        return holders(self._counts[self._train[members]]).astype(np.float32)

    def strength(self, members: np.ndarray) -> np.ndarray:
        """In proportion to the correlation of term and label, and smoothed against rare terms."""
        return (self.among(members) - self.holders * np.float32(members.mean())) / self._spread


def top(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values, the largest first."""
    best = np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    return best[np.argsort(-values[best], kind="stable")]


def kernel_ridge(problem: Problem, view: str, matrix: sparse.csr_array) -> Learnt:
    """One inverse of the kernel of all pairs gives every label's scores without each part, exactly."""
    common = holders(matrix) > matrix.shape[0] / 30  # dense products are far quicker for these columns
    dense, rare = matrix[:, common].toarray(), matrix[:, ~common]
    kernel = dense @ dense.T + (rare @ rare.T).toarray() + 1  # the constant stands for the bias
    labels, fits = problem.labels.astype(np.float32), []
    mean = labels.mean(0)

    def solve(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        factor = linalg.cholesky(kernel + penalty * np.eye(len(kernel), dtype=np.float32), check_finite=False)
        inverse = np.triu(linalg.get_lapack_funcs("potri", [factor])(factor)[0])
        inverse += np.triu(inverse, 1).T
        duals, scores = inverse @ (labels - mean), labels.copy()
        for rows in _parts(problem):
            scores[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], duals[rows])
        return duals, scores

    duals, scores = max(map(solve, (0.3, 1.5)), key=lambda solved: _agreement(solved[1], labels))
    for label in problem.each(labels.shape[1]):
        fit = Fit(np.arange(matrix.shape[1]), duals[:, label] @ matrix, duals[:, label].sum() + mean[label])
        fits.append(_largest(fit, labels.shape[1]))
    return Learnt(_expert(problem, view, fits, matrix.shape[1]), _both_classes(problem, scores)[problem.held_out])


def dense_ridge(problem: Problem, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For few features: the weights, the biases and the held-out scores. A part is left out by subtracting its sums."""
    inputs, targets = np.column_stack([matrix, np.ones(len(matrix))]), sparse.csr_array(problem.targets, dtype=float)
    products, moments = inputs.T @ inputs, (targets.T @ inputs).T
    parts = [rows for rows in _parts(problem) if problem.folds[rows[0]] >= 0]

    def solve(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        penalised = products + np.diag([*[penalty] * matrix.shape[1], 1e-3])
        scores = np.zeros(targets.shape, dtype=np.float32)
        for rows in parts:
            part = inputs[rows]
            without = penalised - part.T @ part, moments - (targets[rows].T @ part).T
            scores[rows] = part @ linalg.cho_solve(linalg.cho_factor(without[0]), without[1])
        return np.linalg.solve(penalised, moments).astype(np.float32), scores[problem.held_out]

    truth = problem.targets[problem.held_out]
    weights, scores = max(map(solve, (0.3, 1.5, 8)), key=lambda solved: _agreement(solved[1], truth))
    return weights[:-1], weights[-1], scores


def inverse_frequency(matrix: sparse.csr_array) -> np.ndarray:
    """A column that only one row has counts for nothing, as it would in a new document."""
    rows = holders(matrix)
    return ((np.log((1 + matrix.shape[0]) / (1 + rows)) + 1) * (rows > 1)).astype(np.float32)


def scaled_columns(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return with_values(matrix, matrix.data * factors[matrix.indices])


def _parts(problem: Problem) -> list[np.ndarray]:
    return [np.flatnonzero(problem.parts == part) for part in np.unique(problem.parts)]


def _agreement(scores: np.ndarray, truth: np.ndarray) -> float:
    """It grows with the correlation, which ignores the scale that the blend will set."""
    centred = scores - scores.mean(0)
    return float((centred * truth).sum() / (np.linalg.norm(centred) + 1e-9))


def _constant(members: np.ndarray) -> Fit:
    return Fit(np.zeros(0, dtype=int), np.zeros(0, dtype=np.float32), 1.0 if members.all() else -1.0)


def _largest(fit: Fit, labels: int) -> Fit:
    kept = np.flatnonzero(fit.weights)
    if len(kept) > (most := _MOST_WEIGHTS // labels):
        kept = kept[np.argpartition(-np.abs(fit.weights[kept]), most)[:most]]
    return Fit(fit.columns[kept], fit.weights[kept], fit.bias)


def _both_classes(problem: Problem, scores: np.ndarray) -> np.ndarray:
    return scores if scores.shape[1] == problem.targets.shape[1] else np.hstack([np.zeros_like(scores), scores])


def _expert(problem: Problem, view: str, fits: list[Fit], width: int) -> Expert:
    if len(fits) < problem.targets.shape[1]:
        fits = [Fit(np.zeros(0, dtype=int), np.zeros(0, dtype=np.float32), 0.0), *fits]
    columns, weights, biases = zip(*fits, strict=True)
    bounds = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    content = np.concatenate(weights, dtype=np.float32), np.concatenate(columns, dtype=np.int32), bounds
    return Expert(view, sparse.csc_array(content, shape=(width, len(fits))).tocsr(), np.array(biases, np.float32))


def _documents(features: Features, rows: np.ndarray) -> Features:
    if features.bounds is None:
        return Features(features.matrix[rows])
    sizes = np.diff(features.bounds)
    wanted = np.repeat(np.isin(np.arange(len(sizes)), rows), sizes)
    return Features(features.matrix[np.flatnonzero(wanted)], np.cumsum([0, *sizes[rows]]))
