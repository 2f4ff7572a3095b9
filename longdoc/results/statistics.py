"""Macro F1 under resampling, and intervals that allow for the luck of both the test documents and the seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import numpy as np
from scipy import sparse, special

RESAMPLES = 2000
RESAMPLES_AT_ONCE = 200  # bounds the memory that a large test set takes


class Verdict(StrEnum):
    BEST = "best"
    AS_GOOD = "as good"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores:
    """One method's macro F1 on a test set."""

    by_seed: np.ndarray
    resampled: np.ndarray  # the mean over seeds, on each resample of the documents
    documents: int

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds, which one seed cannot give."""
        return float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else None


def class_f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """F1 as [classes, weightings], NaN for a class that is neither true nor predicted.

    `truth` and `predicted` are boolean [documents, classes]. Each column of `weights` says how many times
    each document counts.
    """
    hits = sparse.csr_array((truth & predicted).T, dtype=weights.dtype) @ weights
    mentions = sum(sparse.csr_array(side.T, dtype=weights.dtype) @ weights for side in (truth, predicted))
    return np.divide(2 * hits, mentions, out=np.full(hits.shape, np.nan), where=mentions > 0)


def macro_f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, *, count_absent: bool) -> np.ndarray:
    """One score for each column of `weights`. An absent class scores 0 with `count_absent`, else it is left out."""
    f1 = class_f1(truth, predicted, weights)
    classes = len(f1) if count_absent else np.maximum(np.isfinite(f1).sum(axis=0), 1)
    return np.nansum(f1, axis=0) / classes


def bootstrap(
    truth: np.ndarray, methods: Sequence[Sequence[np.ndarray]], *, count_absent: bool, resamples: int = RESAMPLES
) -> list[Scores]:
    """Score each method's predictions, one array for each seed, on the same resamples of the documents."""
    documents = len(truth)

    def score(seeds: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
        return np.array([macro_f1(truth, predicted, weights, count_absent=count_absent) for predicted in seeds])

    random = np.random.default_rng(0)
    blocks = []
    for start in range(0, resamples, RESAMPLES_AT_ONCE):
        draws = random.integers(documents, size=(min(RESAMPLES_AT_ONCE, resamples - start), documents))
        weights = np.stack([np.bincount(draw, minlength=documents) for draw in draws], axis=1).astype(np.float32)
        blocks.append([score(seeds, weights).mean(axis=0) for seeds in methods])
    return [
        Scores(score(seeds, np.ones((documents, 1)))[:, 0], resampled, documents)
        for seeds, resampled in zip(methods, np.concatenate(blocks, axis=1), strict=True)
    ]


def mean_interval(scores: Scores, level: float) -> Interval:
    """The mean over seeds, with an interval that misses the method's true score at most `level` of the time."""
    reach = _reach(scores.resampled, [scores], level, comparisons=1, candidates=1)
    return Interval(scores.mean, max(scores.mean - reach, 0.0), min(scores.mean + reach, 1.0))


def difference_interval(other: Scores, best: Scores, level: float, *, comparisons: int, candidates: int) -> Interval:
    """`other` minus `best`, paired by document. The intervals of all `comparisons` hold together.

    `candidates` counts the configurations that `best` was chosen from.
    """
    reach = _reach(other.resampled - best.resampled, [other, best], level, comparisons, candidates)
    difference = other.mean - best.mean
    return Interval(difference, max(difference - reach, -1.0), min(difference + reach, 1.0))


def verdict_of(difference: Interval, margin: float) -> Verdict:
    if difference.low >= -margin:
        return Verdict.AS_GOOD
    return Verdict.WORSE if difference.high < 0 else Verdict.INCONCLUSIVE


def _reach(resampled: np.ndarray, methods: Sequence[Scores], level: float, comparisons: int, candidates: int) -> float:
    """Half an interval's width.

    Documents and seeds each get a critical value of their own. With a single one for both (a plain bootstrap,
    or Satterthwaite's), a few seeds that happen to agree pass for a method with no training noise.
    """
    tail = level / (2 * comparisons)
    from_documents = -special.stdtrit(max(methods[0].documents - 1, 1), tail) * resampled.std(ddof=1)
    from_seeds = 0.0
    # Resampling n seeds needs no draws: its variance, without the bootstrap's bias, is their variance over n.
    noise = [(each.spread**2 / len(each.by_seed), len(each.by_seed) - 1) for each in methods if each.spread]
    if (variance := sum(part for part, _ in noise)) > 1e-20:
        freedom = variance**2 / sum(part**2 / degrees for part, degrees in noise)  # Welch
        from_seeds = max(-special.stdtrit(freedom, tail), _tukey(level, candidates, math.ceil(freedom))) * variance**0.5
    # A bootstrap sees no doubt where nothing varies, yet n documents can hide a share of about 3/n.
    unseen = -math.log(level) / methods[0].documents
    return float(max(math.hypot(from_documents, from_seeds), unseen))


@cache
def _tukey(level: float, candidates: int, freedom: int) -> float:
    """Lucky seeds are lucky on validation too, so choosing the best there may in effect compare every pair."""
    if candidates < 3:
        return 0.0
    from scipy import stats  # takes most of a second, which a single run need not wait for

    return float(stats.studentized_range.isf(level, candidates, freedom)) / math.sqrt(2)
