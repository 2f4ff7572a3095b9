"""Which predictions can be taken without a person's check, so that a promised share of them is right.

Each cut-off of confidence gets an exact binomial test on the held-out documents. The tests run from the strictest
cut-off down, as in Learn then Test (Angelopoulos and others, 2021), which allows for the search among them.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

RISK = 0.1  # that the promise fails, by the luck of which documents were labelled
_FEWEST_TO_EXTRAPOLATE = 10  # documents


@dataclass(frozen=True)
class Acceptance:
    accuracy: float
    cutoff: float  # the least confidence that is accepted, or infinity
    share: float  # of documents like the training ones that it expects to accept
    labels_needed: int | None = None  # where it accepts none, and more labelled documents would change that

    def __str__(self) -> str:
        wanted = f"{100 * self.accuracy:g}%"
        if self.share:
            return (
                f"About {self.share:.0%} of documents like the training ones will be accepted. "
                f"With {1 - RISK:.0%} confidence, at least {wanted} of those are right."
            )
        if self.labels_needed:
            return (
                f"No row is accepted: there are too few labels to promise {wanted}. "
                f"That needs about {self.labels_needed:,} labelled documents."
            )
        return (
            f"No row is accepted: even the model's surest predictions were right less than {wanted} of the time. "
            "It needs more or better labels, or a lower accuracy."
        )


@dataclass(frozen=True)
class TrackRecord:
    """How the model did on held-out documents, the surest first. Unfamiliar ones are left out."""

    confidence: np.ndarray
    right: np.ndarray
    documents: np.ndarray  # how many were held out, unfamiliar ones included, and how many were labelled in all

    @classmethod
    def of(cls, confidence: np.ndarray, right: np.ndarray, familiar: np.ndarray, labelled: int) -> Self:
        order = np.argsort(-confidence[familiar], kind="stable")
        return cls(confidence[familiar][order], right[familiar][order], np.array([len(right), labelled]))

    def acceptance(self, accuracy: float) -> Acceptance:
        held_out, labelled = self.documents.tolist()
        sizes = np.flatnonzero(np.diff(self.confidence, append=-1.0)) + 1  # a cut-off cannot part equal confidences
        errors = np.cumsum(~self.right)[sizes - 1]
        if size := _most_accepted(sizes, errors, accuracy):
            return Acceptance(accuracy, float(self.confidence[size - 1]), size / held_out)
        telling = (sizes >= min(_FEWEST_TO_EXTRAPOLATE, len(self.right))) & (errors < (1 - accuracy) * sizes)
        for times in (1.25 ** np.arange(1, 42)).tolist():  # if more labels showed the same record
            scaled = (sizes[telling] * times).astype(int), np.ceil(errors[telling] * times).astype(int)
            if _most_accepted(*scaled, accuracy):
                return Acceptance(accuracy, math.inf, 0.0, int(float(f"{labelled * times:.2g}")))
        return Acceptance(accuracy, math.inf, 0.0)


def _most_accepted(sizes: np.ndarray, errors: np.ndarray, accuracy: float) -> int:
    """The largest of the growing sets of documents that passes its test, or 0.

    One sequence of tests would end at a single early mistake. So sequences start at doubling sizes and share the
    risk, and one that reaches the next start hands its part on (the fallback procedure of Wiens, 2003).
    """
    if not len(sizes):
        return 0

    def fewest(starts: int) -> int:
        return math.ceil(math.log(RISK / starts) / math.log(accuracy))

    count = 1
    while fewest(count + 1) * 2**count <= sizes[-1]:
        count += 1
    firsts = np.searchsorted(sizes, fewest(count) * 2 ** np.arange(count)).tolist()
    chances, level, most = special.bdtr(errors, sizes, 1 - accuracy), 0.0, 0
    for first, end in zip(firsts, [*firsts[1:], len(sizes)], strict=True):
        level += RISK / count
        passed = int(np.logical_and.accumulate(chances[first:end] <= level).sum())
        if passed:
            most = int(sizes[first + passed - 1])
        if passed < end - first:
            level = 0.0
    return most
