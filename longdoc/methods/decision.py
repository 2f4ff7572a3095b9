"""From a method's logits to calibrated probabilities and labels. It is fitted on validation, and saved."""

from typing import Self

import numpy as np
from scipy import optimize, special

from longdoc.settings import ProperShare, Section, TrainSettings

_SCALES = (0.05, 50.0)  # a larger scale would only magnify rounding noise
_THRESHOLDS = np.array(sorted(np.arange(1, 40) / 40, key=lambda threshold: abs(threshold - 0.5)))
_POSITIVES_FOR_OWN_THRESHOLD = 5


class Decision(Section):
    scale: float
    bias: list[float]
    thresholds: list[ProperShare] | None  # one for each class of a multi-label model

    @classmethod
    def fit(cls, logits: np.ndarray, targets: np.ndarray, multilabel: bool, settings: TrainSettings) -> Self:
        documents, classes = targets.shape
        scale, bias = 1.0, np.zeros(classes)
        if settings.calibration != "none":
            loss, scale, bias = _calibrate(logits, targets, multilabel, with_bias=False)
            if settings.calibration == "auto" and (multilabel or targets.any(0).all()):
                # Biases can change predictions, so they must earn their place: the Bayesian information criterion.
                biased_loss, *biased = _calibrate(logits, targets, multilabel, with_bias=True)
                # The logits must earn theirs too, or biases would level a collapsed model and let noise decide.
                blind_loss = _calibrate(np.zeros_like(logits), targets, multilabel, with_bias=True)[0]
                price = np.log(documents + 1) / (2 * documents)
                if biased_loss < min(loss - (classes - 1 + multilabel) * price, blind_loss - price):
                    scale, bias = biased
        thresholds = None
        if multilabel and settings.threshold:
            thresholds = [settings.threshold] * classes
        elif multilabel:
            thresholds = _best_thresholds(special.expit(scale * logits + bias), targets)
        return cls(scale=scale, bias=bias.tolist(), thresholds=thresholds)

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

    def loss(self, logits: np.ndarray, targets: np.ndarray) -> float:
        return _cross_entropy(self.scale * logits + self.bias, targets, self.thresholds is not None)[0]


def _cross_entropy(logits: np.ndarray, targets: np.ndarray, multilabel: bool) -> tuple[float, np.ndarray]:
    """The mean over documents, and its gradient."""
    if multilabel:
        loss, probabilities = np.logaddexp(0, logits) - targets * logits, special.expit(logits)
    else:
        loss, probabilities = targets * -special.log_softmax(logits, axis=1), special.softmax(logits, axis=1)
    return float(loss.sum() / len(logits)), (probabilities - targets) / len(logits)


def _calibrate(logits: np.ndarray, targets: np.ndarray, multilabel: bool, with_bias: bool) -> tuple:
    """The loss, scale and bias of the best fit."""
    # As in Platt's scaling, softened targets keep a small, perfectly classified set from giving certainty.
    doubt = 1 / (len(targets) + 2)
    soft = (1 - doubt) * targets + doubt * (targets.mean() if multilabel else 1 / targets.shape[1])
    centre = logits.mean(0, dtype=np.float64) * with_bias
    centred = logits - centre

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _cross_entropy(values[0] * centred + values[1:], soft, multilabel)
        return loss, np.append((gradient * centred).sum(), gradient.sum(0))

    bounds = [_SCALES, *[(None, None) if with_bias else (0, 0)] * targets.shape[1]]
    best = optimize.minimize(objective, np.append(1.0, centre), jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10)
    return best.fun, float(best.x[0]), best.x[1:] - best.x[0] * centre


def _best_thresholds(probabilities: np.ndarray, targets: np.ndarray) -> list[float]:
    """Each label's best for F1, the nearest to 0.5 among equals. Rare labels share the best for all labels."""
    hits = np.array([((probabilities > threshold) & targets).sum(0) for threshold in _THRESHOLDS])
    sizes = np.array([(probabilities > threshold).sum(0) for threshold in _THRESHOLDS]) + targets.sum(0)
    own = (hits / np.maximum(sizes, 1)).argmax(0)
    shared = (hits.sum(1) / np.maximum(sizes.sum(1), 1)).argmax()
    return _THRESHOLDS[np.where(targets.sum(0) >= _POSITIVES_FOR_OWN_THRESHOLD, own, shared)].tolist()
