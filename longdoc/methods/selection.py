"""Orders in which to take a document's sentences, given their unit vectors. None of them sees a label."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np


def by_marginal_relevance(vectors: np.ndarray, relevance_weight: float, angular: bool) -> Iterator[int]:
    """Carbonell and Goldstein 1998: next comes what is most like the document and least like what was taken."""

    def similarity(other: np.ndarray) -> np.ndarray:
        cosine = np.clip(vectors @ other / max(np.linalg.norm(other), 1e-12), -1, 1)
        return 1 - np.arccos(cosine) / np.pi if angular else cosine

    relevance = similarity(vectors.mean(0))
    redundancy = np.full(len(vectors), -np.inf)
    taken = np.zeros(len(vectors), dtype=bool)
    scores = relevance
    for _ in vectors:
        best = int(np.where(taken, -np.inf, scores).argmax())
        yield best
        taken[best] = True
        redundancy = np.maximum(redundancy, similarity(vectors[best]))
        scores = relevance_weight * relevance - (1 - relevance_weight) * redundancy


def by_textrank(vectors: np.ndarray, damping: float = 0.85) -> list[int]:
    """PageRank on edges of 1 + cosine between different sentences. That matrix has low rank, so it is never built."""

    def spread(values: np.ndarray) -> np.ndarray:
        return values.sum() + vectors @ (vectors.T @ values) - 2 * values

    rank = np.ones(len(vectors))
    degree = np.maximum(spread(rank), 1e-12)
    for _ in range(50):
        rank = 1 - damping + damping * spread(rank / degree)
    return np.argsort(-rank, kind="stable").tolist()


def fill(order: Iterable[int], sizes: Sequence[int], room: int) -> list[int]:
    """Take sentences in that order until the input is full, and return them in document order."""
    chosen, shortest, misses = [], min(sizes), 0
    for index in order:
        if sizes[index] <= room:
            chosen.append(index)
            room -= sizes[index]
        else:
            misses += 1
        # Each further look costs a pass over the document, so the search for a last short sentence is bounded.
        if room < shortest or misses == 32:
            break
    return sorted(chosen)
