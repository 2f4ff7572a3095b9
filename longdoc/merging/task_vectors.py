"""Rules on task vectors: what fine-tuning added to the weights that all models started from."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from longdoc.merging.averages import Weights, merge_each


def task_arithmetic(start: Weights, models: Sequence[Weights], scale: float) -> Weights:
    """Ilharco et al. (arXiv 2212.04089): add the scaled sum of the task vectors."""
    return _add_to_start(start, models, scale, lambda vectors: vectors.sum(0))


def ties(start: Weights, models: Sequence[Weights], keep: float, scale: float) -> Weights:
    """Yadav et al. (arXiv 2306.01708): trim each task vector, elect a sign, and average the entries that have it.

    `keep` is a share of a whole model's entries, not of each tensor's. Entries as large as the last one kept stay too.
    """
    if not 0 < keep <= 1:
        raise ValueError("keep must be above 0 and at most 1.")
    thresholds = [_smallest_kept(start, model, keep) for model in models]

    def combine(vectors: Tensor) -> Tensor:
        trimmed = torch.stack([row * (row.abs() >= least) for row, least in zip(vectors, thresholds, strict=True)])
        agrees = trimmed * trimmed.sum(0).sign() > 0
        return (trimmed * agrees).sum(0) / agrees.sum(0).clamp_min(1)

    return _add_to_start(start, models, scale, combine)


def dare(start: Weights, models: Sequence[Weights], drop: float, scale: float, generator: torch.Generator) -> Weights:
    """Yu et al. (arXiv 2311.03099): task arithmetic after dropping entries at random and scaling up the rest."""
    if not 0 <= drop < 1:
        raise ValueError("drop must be at least 0 and below 1.")

    def combine(vectors: Tensor) -> Tensor:
        kept = torch.rand(vectors.shape, generator=generator, device=generator.device) >= drop
        return (vectors * kept.to(vectors.device)).sum(0) / (1 - drop)

    return _add_to_start(start, models, scale, combine)


def _add_to_start(
    start: Weights, models: Sequence[Weights], scale: float, combine: Callable[[Tensor], Tensor]
) -> Weights:
    return merge_each([start, *models], lambda _, stacked: stacked[0] + scale * combine(stacked[1:] - stacked[0]))


def _smallest_kept(start: Weights, model: Weights, keep: float) -> float:
    names = [name for name, tensor in start.items() if tensor.is_floating_point()]
    sizes = torch.cat([(model[name].detach().float() - start[name].detach()).abs().flatten() for name in names])
    kept = max(1, round(keep * len(sizes)))
    return sizes.kthvalue(len(sizes) - kept + 1).values.item()
