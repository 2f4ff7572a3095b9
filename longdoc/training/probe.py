"""Fit the classification layer to the untrained encoder, before fine-tuning.

From a blank layer the first gradients are noise, which Adam follows at full speed. On a few dozen long documents, that
can erase what the encoder knew before the layer has learnt to read it.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from longdoc.data.batching import Example, one_for_each_chunk, targets_of
from longdoc.training import ranks
from longdoc.training.module import DocumentModule
from longdoc.training.stages import EPOCHS

_WEIGHT_PENALTY = 1 / 3  # for vectors of length 1; strong, so that fine-tuning starts unsure
_BIAS_PENALTY = 0.1  # keeps the bias of a class with no example finite


def probe_sample(documents: Sequence[Example], wanted: int, epochs: int | None, seed: int) -> list[Example]:
    """Chunks to fit the layer to. They cost at most a ninth of the epochs' time, so a single epoch gets none."""
    chunks = one_for_each_chunk(documents)
    count = min(wanted, len(chunks) * ((epochs or EPOCHS) - 1) // 2)
    return [chunks[row] for row in np.random.default_rng(seed).permutation(len(chunks))[:count]]


def probe_head(module: DocumentModule, sample: Sequence[Example]) -> dict[str, list]:
    with torch.no_grad():
        vectors = ranks.map_batches(lambda some: module.eval().chunk_vectors(some).tolist(), sample, "Probing")
    fitted = linear_probe(torch.tensor(vectors), len(module.task.classes), log_loss(module, sample))
    return {f"head.{name}": values.tolist() for name, values in fitted.items()}


def load_layers(module: nn.Module, layers: dict[str, list]) -> None:
    module.load_state_dict({name: torch.tensor(values) for name, values in layers.items()}, strict=False)


def log_loss(module: DocumentModule, examples: Sequence[Example]) -> Callable[[Tensor], Tensor]:
    """Of the examples' logits. It is summed over the labels too, as a penalised fit needs it."""
    targets = targets_of(examples)
    return lambda logits: module.loss(logits, targets) * (targets.shape[1] if module.task.multilabel else 1)


def linear_probe(
    vectors: Tensor,
    classes: int,
    summed_loss: Callable[[Tensor], Tensor],
    also: Sequence[Tensor] = (),
    prior: Callable[[], Tensor | float] = lambda: 0.0,
) -> dict[str, Tensor]:
    """The weight and bias of a penalised logistic regression. `also` are further parameters, fitted in place.

    The penalty draws the weight towards `prior()`, which is for vectors that are centred and scaled to length 1.
    """
    centre = vectors.mean(0)
    spread = (vectors - centre).norm(dim=1).mean().clamp(min=0.1 * vectors.norm(dim=1).mean())
    features = (vectors - centre) / spread
    weight, bias = torch.zeros(classes, len(centre), requires_grad=True), torch.zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias, *also], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        penalty = (_WEIGHT_PENALTY * weight.square().sum() + _BIAS_PENALTY * bias.square().sum()) / 2
        total = summed_loss(features @ (prior() + weight).T + bias) + penalty
        total.backward()
        return total

    optimizer.step(objective)
    scaled = (prior() + weight).detach() / spread
    return {"weight": scaled, "bias": bias.detach() - scaled @ centre}
