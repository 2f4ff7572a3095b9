"""From a method's logits to calibrated probabilities and labels. It is fitted on validation, and saved."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special

from longdoc.config.settings import ProperShare, Section, TrainSettings
from longdoc.data.corpus import Task

_SCALES = (0.05, 50.0)  # a larger scale would only magnify rounding noise
_SMALLEST_THRESHOLD = 1e-9


class Calibrator(Section):
    scale: float
    bias: list[float]
    thresholds: list[ProperShare] | None  # one for each class of a multi-label model

    @classmethod
    def fit(cls, logits: np.ndarray, targets: np.ndarray, multilabel: bool, settings: TrainSettings) -> Self:
        scale, bias = _scale_and_bias(logits, targets, multilabel, settings.calibration)
        thresholds = None
        if multilabel and settings.threshold:
            thresholds = [settings.threshold] * len(bias)
        elif multilabel and settings.calibration == "auto":
            thresholds = best_thresholds(special.expit(scale * logits + bias))
        elif multilabel:  # that rule needs calibrated probabilities, so take its cuts in the logits
            true_scale, true_bias = _scale_and_bias(logits, targets, multilabel, "auto")
            cuts = special.logit(best_thresholds(special.expit(true_scale * logits + true_bias)))
            own = special.expit(scale * (cuts - true_bias) / true_scale + bias)
            thresholds = own.clip(_SMALLEST_THRESHOLD, 1 - _SMALLEST_THRESHOLD).tolist()
        return cls(scale=scale, bias=bias.tolist(), thresholds=thresholds)

    @classmethod
    def identity(cls, task: Task) -> Self:
        count = len(task.classes)
        return cls(scale=1.0, bias=[0.0] * count, thresholds=[0.5] * count if task.multilabel else None)

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        """Of each class against the rest. Unlike probabilities, these never round to a tie near certainty."""
        scaled = self.scale * logits.astype(np.float64) + self.bias
        if self.thresholds is not None:
            return scaled
        before, after = (np.logaddexp.accumulate(side, axis=1) for side in (scaled, scaled[:, ::-1]))
        nothing = np.full((len(scaled), 1), -np.inf)
        return scaled - np.logaddexp(np.hstack([nothing, before[:, :-1]]), np.hstack([after[:, -2::-1], nothing]))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return special.expit(self.log_odds(logits))

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        """[documents, classes], true for what is predicted."""
        if self.thresholds is not None:
            return probabilities > self.thresholds
        return probabilities.argmax(1)[:, None] == np.arange(probabilities.shape[1])

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return self.labels(self.probabilities(logits))

    def loss(self, logits: np.ndarray, targets: np.ndarray) -> float:
        return cross_entropy(self.scale * logits + self.bias, targets, self.thresholds is not None)[0]


def confidence(probabilities: np.ndarray, predicted: np.ndarray, multilabel: bool) -> np.ndarray:
    """The model's own chance that each row is right. A multi-label row needs every one of its decisions."""
    if multilabel:
        return np.where(predicted, probabilities, 1 - probabilities).prod(1)
    return (probabilities * predicted).sum(1)


def blend_weights(members: Sequence[np.ndarray], targets: np.ndarray, multilabel: bool) -> np.ndarray:
    """What to multiply each model's validation logits by, before adding them.

    It is halfway between the best joint fit, which a small split overfits, and the mean of the calibrated models.
    """
    joint = _calibrate(members, targets, multilabel, with_bias=True, lowest=0)[1]
    alone = [_calibrate([logits], targets, multilabel, with_bias=True)[1][0] for logits in members]
    return (np.array(joint) + np.array(alone) / len(members)) / 2


def cross_entropy(logits: np.ndarray, targets: np.ndarray, multilabel: bool) -> tuple[float, np.ndarray]:
    """The mean over documents, and its gradient."""
    if multilabel:
        loss, probabilities = np.logaddexp(0, logits) - targets * logits, special.expit(logits)
    else:
        loss, probabilities = targets * -special.log_softmax(logits, axis=1), special.softmax(logits, axis=1)
    return float(loss.sum() / len(logits)), (probabilities - targets) / len(logits)


def _scale_and_bias(
    logits: np.ndarray, targets: np.ndarray, multilabel: bool, calibration: str
) -> tuple[float, np.ndarray]:
    documents, classes = targets.shape
    if calibration == "none":
        return 1.0, np.zeros(classes)
    loss, (scale,), bias = _calibrate([logits], targets, multilabel, with_bias=False)
    if calibration == "auto" and (multilabel or targets.any(0).all()):
        # Biases can change predictions, so they must earn their place: the Bayesian information criterion.
        biased_loss, *biased = _calibrate([logits], targets, multilabel, with_bias=True)
        # The logits must earn theirs too, or biases would level a collapsed model and let noise decide.
        blind_loss = _calibrate([np.zeros_like(logits)], targets, multilabel, with_bias=True)[0]
        price = np.log(documents + 1) / (2 * documents)
        if biased_loss < min(loss - (classes - 1 + multilabel) * price, blind_loss - price):
            (scale,), bias = biased
    return scale, bias


def _calibrate(
    members: Sequence[np.ndarray], targets: np.ndarray, multilabel: bool, with_bias: bool, lowest: float = _SCALES[0]
) -> tuple:
    """The loss of the best fit, its scale for each member's logits, and its bias."""
    from scipy import optimize  # a third of the time that a prediction takes to start

    # As in Platt's scaling, softened targets keep a small, perfectly classified set from giving certainty.
    doubt = 1 / (len(targets) + 2)
    soft = (1 - doubt) * targets + doubt * (targets.mean() if multilabel else 1 / targets.shape[1])
    logits, count = np.stack(members, axis=-1), len(members)
    centre = logits.mean(0, dtype=np.float64) * with_bias
    centred = logits - centre

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = cross_entropy(centred @ values[:count] + values[count:], soft, multilabel)
        return loss, np.append(np.tensordot(gradient, centred), gradient.sum(0))

    bounds = [*[(lowest, _SCALES[1])] * count, *[(None, None) if with_bias else (0, 0)] * targets.shape[1]]
    start = np.append(np.full(count, 1 / count), centre.mean(1))
    best = optimize.minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10)
    return best.fun, best.x[:count].tolist(), best.x[count:] - centre @ best.x[:count]


def best_thresholds(probabilities: np.ndarray) -> list[float]:
    """For calibrated probabilities, a label's best threshold is half of its best F1 (Lipton and others, 2014).

    That F1 is the one that the probabilities themselves expect, which a few positives disturb less than the real one.
    """
    hits = np.sort(probabilities, axis=0)[::-1].cumsum(0)
    best = (2 * hits / (np.arange(1, len(hits) + 1)[:, None] + hits[-1])).max(0)
    return (best / 2).clip(0.01, 0.5).tolist()
