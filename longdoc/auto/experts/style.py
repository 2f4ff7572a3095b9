"""How a document is written: the shares of the commonest words and punctuation marks, and its length."""

import numpy as np
from scipy import sparse

from longdoc.auto.problem import Learnt, Problem
from longdoc.auto.solvers import dense_ridge, top
from longdoc.models.experts.counts import Counts
from longdoc.models.experts.expert import Expert
from longdoc.models.experts.sparse import VIEWS

_WORDS = 150
_LENGTH_WEIGHT = 3


def learn(problem: Problem, counts: Counts) -> Learnt:
    matrix = VIEWS["style"](counts).matrix
    columns = np.append(top(counts.whole(1).sum(0), _WORDS), matrix.shape[1] - 1)
    chosen = matrix[:, columns].toarray()
    mean, scale = chosen.mean(0), 1 / (np.sqrt(len(columns)) * chosen.std(0).clip(1e-2))
    scale[-1] *= _LENGTH_WEIGHT
    weights, bias, scores = dense_ridge(problem, (chosen - mean) * scale)
    weights = (weights * scale[:, None]).astype(np.float32)
    placed = sparse.eye_array(matrix.shape[1], dtype=np.float32, format="csc")[:, columns] @ sparse.csr_array(weights)
    return Learnt(Expert("style", placed.tocsr(), bias - mean @ weights), scores)
