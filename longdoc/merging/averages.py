"""Rules that average the models' weights, and differ in how much say each model has."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

Weights = dict[str, Tensor]


def merge_each(models: Sequence[Weights], rule: Callable[[str, Tensor], Tensor]) -> Weights:
    """Apply `rule` to each name and its tensors, stacked by model. Integer buffers are copied from the first model."""
    if not models or any(model.keys() != models[0].keys() for model in models):
        raise ValueError("Merging needs at least one model, and the same tensors in each.")
    merged = {}
    for name, first in models[0].items():
        if first.is_floating_point():
            stacked = torch.stack([model[name].detach() for model in models])
            merged[name] = rule(name, stacked.to(torch.promote_types(first.dtype, torch.float32))).to(first.dtype)
        else:
            merged[name] = first.clone()
    return merged


def average(models: Sequence[Weights]) -> Weights:
    return merge_each(models, lambda _, stacked: stacked.mean(0))


def weighted(models: Sequence[Weights], weights: Sequence[float]) -> Weights:
    """The mean with one weight a model. The weights need not sum to 1."""
    if len(weights) != len(models) or min(weights) < 0 or sum(weights) <= 0:
        raise ValueError("Each model needs one weight. None may be negative, and one must be positive.")
    normalised = [weight / sum(weights) for weight in weights]
    return merge_each(models, lambda _, stacked: torch.tensordot(stacked.new_tensor(normalised), stacked, dims=1))


def fisher(models: Sequence[Weights], fishers: Sequence[Mapping[str, Tensor]], floor: float) -> Weights:
    """Matena and Raffel (arXiv 2111.09832): weigh each entry by its diagonal Fisher value, raised to `floor`.

    A tensor with no Fisher values counts as having zeros, so what no model has learnt about is averaged.
    """
    if len(fishers) != len(models) or floor < 0:
        raise ValueError("Each model needs its Fisher values, and the floor must not be negative.")

    def rule(name: str, stacked: Tensor) -> Tensor:
        zeros = torch.zeros_like(stacked[0])
        importance = torch.stack([values.get(name, zeros).to(stacked) for values in fishers]).clamp_min(floor)
        total = importance.sum(0)
        return (torch.where(total > 0, importance / total, 1 / len(models)) * stacked).sum(0)

    return merge_each(models, rule)


def regmean(models: Sequence[Weights], grams: Sequence[Mapping[str, Tensor]], off_diagonal: float) -> Weights:
    """Jin et al. (arXiv 2212.09849): the linear layer whose outputs best match each model's on that model's inputs.

    `grams` holds, for each model, XᵀX of a layer's inputs X under the name of its weight, which is (outputs, inputs).
    Entries off the diagonal are multiplied by `off_diagonal`. Every other tensor is averaged.
    """
    if len(grams) != len(models) or not 0 <= off_diagonal <= 1:
        raise ValueError("Each model needs its Gram matrices, and off_diagonal must be from 0 to 1.")

    def rule(name: str, stacked: Tensor) -> Tensor:
        if not all(name in layers for layers in grams):
            return stacked.mean(0)
        shrunk = torch.stack([layers[name].to(stacked.device, torch.float64) for layers in grams])
        shrunk = off_diagonal * shrunk + (1 - off_diagonal) * shrunk.diagonal(dim1=1, dim2=2).diag_embed()
        return _least_squares_layer(stacked.double(), shrunk)

    return merge_each(models, rule)


def _least_squares_layer(layers: Tensor, grams: Tensor) -> Tensor:
    """Solved as a step from the mean, so that directions in which no input varies keep the mean and not zero."""
    mean, total = layers.mean(0), grams.sum(0)
    diagonal = total.diagonal()
    # A ridge above the rounding error of Gram matrices summed in float32 makes a singular one solvable.
    ridge = torch.where(diagonal > 0, diagonal * len(diagonal) * torch.finfo(torch.float32).eps, 1.0)
    return mean + torch.linalg.solve(total + ridge.diag(), ((layers - mean) @ grams).sum(0), left=False)
