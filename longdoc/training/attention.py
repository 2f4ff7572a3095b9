"""Fit the attention over a document's chunks to the chunks' vectors, and keep it only where validation shows a gain."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from longdoc.data.batching import Example, places, targets_of
from longdoc.models.pooling import chunk_pack, vectors_of
from longdoc.training.module import DocumentModule
from longdoc.training.probe import linear_probe, load_layers, log_loss

Layers = dict[str, list]  # weights by name, as JSON can hold them

_PLACE_PENALTY = 3.0  # a place must clearly matter before attention leans to it
_SHARPNESS_PENALTY = 1.0
_NAME_WEIGHT = 12.0  # how far a label's weights start out in the direction of its name
_MOST_TRUST = 2.0  # times that; with no bound, the names would be a way around the penalty on weights


def even_attention(module: DocumentModule) -> Layers:
    assert module.attention
    return {f"attention.{name}": torch.zeros(one.shape).tolist() for name, one in module.attention.named_parameters()}


def fit_even(module: DocumentModule, documents: Sequence[Example]) -> Layers:
    """The classification layer for the mean of the chunks."""
    vectors, document_loss = vectors_of(documents), log_loss(module, documents)
    pack = chunk_pack(documents, vectors.device)
    head = linear_probe(vectors, len(module.task.classes), lambda logits: document_loss(pack.mean(logits)))
    return even_attention(module) | {f"head.{name}": values.tolist() for name, values in head.items()}


def fit_attention(
    module: DocumentModule, documents: Sequence[Example], with_head: bool, names: Tensor | None = None
) -> Layers:
    """From the module's present weights for places, and with its classification layer unless that is fitted too.

    A free vector for each label would overfit. Labels share one, and each also looks where its own logit is high.
    With the vectors of the labels' `names`, it first looks at the chunks that are like its name. How far the names are
    trusted is fitted too, since they may be mere codes.
    """
    assert module.attention
    vectors, where = vectors_of(documents), torch.from_numpy(places(documents))
    pack, start = chunk_pack(documents, vectors.device), module.attention.place.weight.detach().cpu()
    head = {name: one.cpu() for name, one in module.head.state_dict().items()}
    known = None if with_head else vectors @ head["weight"].T + head["bias"]
    common, own = torch.zeros(1, where.shape[1], requires_grad=True), torch.zeros_like(start, requires_grad=True)
    sharpness, by_label = torch.ones((), requires_grad=True), module.task.multilabel
    document_loss, trust = log_loss(module, documents), torch.ones((), requires_grad=True)

    def prior() -> Tensor | float:
        if names is None:
            return 0.0
        directions = functional.pad(functional.normalize(names - names.mean(0)), (0, 0, 0, 1))
        return _NAME_WEIGHT * trust.clamp(-_MOST_TRUST, _MOST_TRUST) * directions

    def place() -> Tensor:
        return start + common + by_label * own

    def loss(outputs: Tensor) -> Tensor:  # the last output is the shared attention
        logits, scores = outputs[:, :-1] if known is None else known, outputs[:, -1:] + where @ place().T
        weights = pack.softmax(scores + sharpness * logits if by_label else scores)
        penalty = _PLACE_PENALTY * (common.square().sum() + own.square().sum()) + _SHARPNESS_PENALTY * sharpness**2
        return document_loss(pack.sum(weights * logits)) + penalty / 2

    also = [common, own, sharpness, *[trust] * (names is not None)]
    fitted = linear_probe(vectors, with_head * len(head["bias"]) + 1, loss, also, prior)
    if with_head:
        head = {name: values[:-1] for name, values in fitted.items()}
    content = fitted["weight"][-1:] + sharpness * head["weight"] if by_label else fitted["weight"][-1:]
    layers = {"attention.content.weight": content, "attention.place.weight": place()}
    return {name: one.tolist() for name, one in (layers | {f"head.{name}": one for name, one in head.items()}).items()}


@torch.no_grad()
def load_best(
    module: DocumentModule, candidates: Sequence[Layers], validation: Sequence[Example], margin: float = 0.0
) -> Layers:
    """Those with the lowest validation loss. The first stay unless others are lower by more than this share."""
    losses = []
    for layers in candidates:
        load_layers(module, layers)
        logits = module.logits_from(module.chunk_vectors(validation), validation).cpu().numpy()
        losses.append(module.calibrated_metrics(logits, targets_of(validation))["loss"])
    losses[0] *= 1 - margin
    load_layers(module, best := candidates[int(np.argmin(losses))])
    return best


@torch.no_grad()
def chunk_weights(module: DocumentModule, documents: Sequence[Example]) -> list[np.ndarray]:
    """The attention of each document, as [chunks, 1] or [chunks, labels]."""
    assert module.attention
    vectors = module.chunk_vectors(documents)
    pack = chunk_pack(documents, vectors.device)
    return [own.numpy() for own in module.attention.weights(vectors, documents, pack).cpu().split(pack.lengths)]
