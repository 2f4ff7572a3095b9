"""An expert is a linear score for each class, on one view of a document."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from longdoc.models.base import State

_MOST_DENSE = 12_000_000  # weights


class Features(NamedTuple):
    matrix: Any  # sparse or dense, with a row for each document or for each passage
    bounds: np.ndarray | None = None  # with passages: document i has the rows from bounds[i] to bounds[i + 1]


@dataclass(frozen=True)
class Expert:
    view: str
    weight: sparse.csr_array  # [features, classes]
    bias: np.ndarray
    idf: np.ndarray | None = None  # with it, each row is weighted and then scaled to length 1

    @cached_property
    def _operand(self) -> Any:
        """A dense product is several times quicker, where it fits in memory."""
        return self.weight.toarray() if np.prod(self.weight.shape) <= _MOST_DENSE else self.weight

    def row_scores(self, features: Features) -> np.ndarray:
        scores = (features.matrix if self.idf is None else tf_idf(features.matrix, self.idf)) @ self._operand
        return (scores.toarray() if sparse.issparse(scores) else scores) + self.bias

    def scores(self, features: Features) -> np.ndarray:
        """[documents, classes]. For each class, a document scores as its best passage."""
        scores = self.row_scores(features)
        return scores if features.bounds is None else np.maximum.reduceat(scores, features.bounds[:-1])

    def scaled(self, factors: np.ndarray) -> Self:
        """With each class's score multiplied by its factor, which is not negative."""
        factors = factors.astype(np.float32)
        return replace(self, weight=self.weight @ sparse.diags_array(factors), bias=self.bias * factors)


def total_scores(experts: Mapping[str, Expert], view: Callable[[str], Features]) -> np.ndarray:
    return np.sum([expert.scores(view(expert.view)) for expert in experts.values()], axis=0)


def tf_idf(matrix: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    return unit_rows(with_values(matrix, matrix.data * idf[matrix.indices]))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def unit_rows(matrix: Any) -> Any:
    """Each row scaled to length 1. A row of zeros stays."""
    if not sparse.issparse(matrix):
        return matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-12)
    squares = with_values(matrix, np.square(matrix.data)) @ np.ones(matrix.shape[1], dtype=matrix.dtype)
    lengths = np.sqrt(squares).clip(1e-12)
    return with_values(matrix, matrix.data / np.repeat(lengths, np.diff(matrix.indptr)))


def state_of(experts: Mapping[str, Expert]) -> State:
    arrays: dict[str, np.ndarray] = {}
    for name, expert in experts.items():
        weight = expert.weight.tocsc()  # by class, which needs no entry for each feature
        own = {"values": weight.data, "features": weight.indices, "bounds": weight.indptr, "bias": expert.bias}
        arrays |= {f"{name}.{key}": array for key, array in (own | {"idf": expert.idf}).items() if array is not None}
    described = {name: {"view": one.view, "features": int(one.weight.shape[0])} for name, one in experts.items()}
    return State({"experts": described}, arrays=arrays)


def experts_in(state: State) -> dict[str, Expert]:
    experts = {}
    for name, described in state.settings["experts"].items():
        *content, bias = (state.arrays[f"{name}.{key}"] for key in ("values", "features", "bounds", "bias"))
        weight = sparse.csc_array(tuple(content), shape=(described["features"], len(bias)))
        weight.check_format()
        experts[name] = Expert(described["view"], weight.tocsr(), bias, state.arrays.get(f"{name}.idf"))
    return experts
