"""Fit the classification layer to the untrained encoder, before fine-tuning.

From a blank layer the first gradients are noise, which Adam follows at full speed. On a few dozen long documents, that
can erase what the encoder knew before the layer has learnt to read it.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WEIGHT_PENALTY = 1 / 3  # for vectors of length 1; strong, so that fine-tuning starts unsure
_BIAS_PENALTY = 0.1  # keeps the bias of a class with no example finite


def linear_probe(
    vectors: Tensor, classes: int, summed_loss: Callable[[Tensor], Tensor], also: Sequence[Tensor] = ()
) -> dict[str, Tensor]:
    """The weight and bias of a penalised logistic regression. `also` are the loss's own parameters, fitted in place."""
    centre = vectors.mean(0)
    spread = (vectors - centre).norm(dim=1).mean().clamp(min=0.1 * vectors.norm(dim=1).mean())
    features = (vectors - centre) / spread
    weight, bias = torch.zeros(classes, len(centre), requires_grad=True), torch.zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias, *also], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        penalty = (_WEIGHT_PENALTY * weight.square().sum() + _BIAS_PENALTY * bias.square().sum()) / 2
        total = summed_loss(features @ weight.T + bias) + penalty
        total.backward()
        return total

    optimizer.step(objective)
    scaled = weight.detach() / spread
    return {"weight": scaled, "bias": bias.detach() - scaled @ centre}
