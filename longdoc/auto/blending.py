"""From experts' held-out scores to calibrated logits: a weight for each expert, by log loss."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from longdoc.models.calibration import cross_entropy

_MOST_SCORES = 400_000  # documents times classes; a sample of this size settles a dozen weights
_OWN_WEIGHT_PENALTY = 40.0  # on a label's departure from an expert's common weight
_SMALLEST_SHARE = 0.03  # of the weights' sum; an expert with less is dropped


@dataclass(frozen=True)
class Weights:
    by_class: np.ndarray  # [classes, experts], none of them negative
    bias: np.ndarray
    shares: np.ndarray  # of each expert in the blend

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return np.einsum("dce,ce->dc", scores, self.by_class) + self.bias


def blend(
    scores: np.ndarray, targets: np.ndarray, multilabel: bool, expected: np.ndarray, trust: float, stacked: bool
) -> Weights:
    """`scores` is [documents, classes, experts]. With `stacked`, the first expert is an earlier blend's logits.

    Weights are for standardised scores. They are drawn towards `expected`, as strongly as `trust` says.
    """
    mean = scores.mean(0)
    centred = scores - mean
    if not multilabel:  # only differences between classes matter
        centred -= centred.mean(1, keepdims=True)
    spread = centred.std(0) + 1e-6
    common = np.sqrt(np.square(spread).mean(0))
    spread = np.maximum(spread, common / 10) if multilabel else np.tile(common, (len(spread), 1))
    share = (targets.sum(0) + 0.5) / (len(targets) + 1)
    base = special.logit(share) if multilabel else np.log(share)
    if stacked:  # it is calibrated already: `expected` is then in units of its scale
        spread[:, 0], base, expected = common[0], mean[:, 0], expected * common[0]
    step = -(-targets.size // _MOST_SCORES)
    sample = centred[::step] / spread, targets[::step], multilabel, base
    bias_penalty = 10.0 if stacked or step > 3 else 0.1

    allowed = np.ones(scores.shape[2], dtype=bool)
    common_weights, weights, bias = _fit(*sample, expected, allowed, trust, bias_penalty)
    allowed = common_weights >= _SMALLEST_SHARE * common_weights.sum()
    if (common_weights[~allowed] > 0).any():
        common_weights, weights, bias = _fit(*sample, expected, allowed, trust, bias_penalty)
    by_class = (weights * (common_weights > 0) / spread).astype(np.float32)
    shares = common_weights / max(common_weights.sum(), 1e-9)
    return Weights(by_class, (bias - (by_class * mean).sum(1)).astype(np.float32), shares)


def _fit(
    scores: np.ndarray,
    targets: np.ndarray,
    multilabel: bool,
    base: np.ndarray,
    expected: np.ndarray,
    allowed: np.ndarray,
    trust: float,
    bias_penalty: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The common weights, each class's weights, and the biases. Only a label can have weights of its own."""
    documents, classes, experts = scores.shape
    by_class = np.ascontiguousarray(scores.transpose(1, 0, 2))
    own = classes * experts if multilabel else 0

    def unpacked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        common, level, bias, weights = np.split(values, np.cumsum([experts, 1, classes]))
        return common, level, bias, weights.reshape(classes, experts) if own else np.tile(common, (classes, 1))

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        common, level, bias, weights = unpacked(values)
        logits = (by_class @ weights[:, :, None].astype(np.float32))[:, :, 0].T + (base + level + bias)
        loss, gradient = cross_entropy(logits, targets, multilabel)
        of_weights = documents * (gradient.T[:, None, :].astype(np.float32) @ by_class)[:, 0]
        of_bias, apart, off = documents * gradient.sum(0), weights - common, common - expected
        penalty = trust * off @ off + _OWN_WEIGHT_PENALTY * np.square(apart).sum() + bias_penalty * bias @ bias
        of_common = trust * off + (-_OWN_WEIGHT_PENALTY * apart.sum(0) if own else of_weights.sum(0))
        of_own = (of_weights + _OWN_WEIGHT_PENALTY * apart).ravel()[:own]
        gradients = of_common, [of_bias.sum()], of_bias + bias_penalty * bias, of_own
        return loss + penalty / (2 * documents), np.concatenate(gradients) / documents

    start, limits = np.maximum(expected, 0.1) * allowed, [(0, None if one else 0) for one in allowed]
    best = optimize.minimize(
        objective,
        np.concatenate([start, np.zeros(1 + classes), np.tile(start, classes)[:own]]),
        jac=True,
        method="L-BFGS-B",
        bounds=[*limits, *[(None, None)] * (1 + classes), *(limits * classes)[:own]],
        options={"maxiter": 150, "ftol": 1e-7},
    )
    common, level, bias, weights = unpacked(best.x)
    return common, weights, base + level + bias
