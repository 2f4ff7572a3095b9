"""Rules that merge models of one architecture into one. Each returns new tensors and leaves its inputs alone."""

from longdoc.merging.averages import Weights, average, fisher, regmean, weighted
from longdoc.merging.search import choose_weights, greedy_soup
from longdoc.merging.task_vectors import dare, task_arithmetic, ties

__all__ = [
    "Weights",
    "average",
    "choose_weights",
    "dare",
    "fisher",
    "greedy_soup",
    "regmean",
    "task_arithmetic",
    "ties",
    "weighted",
]
