"""The one function that trains. The command, the estimator and cross-validation all call it."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longdoc.config.settings import FitSettings
from longdoc.data.copies import training_signatures
from longdoc.data.words import WORDS
from longdoc.errors import LongdocError
from longdoc.inference.acceptance import TrackRecord
from longdoc.inference.familiarity import Familiarity
from longdoc.inference.model_folder import SavedModel
from longdoc.models.calibration import Calibrator, confidence
from longdoc.results.metrics import macro_f1_interval
from longdoc.results.statistics import Interval
from longdoc.training.base import Trained, Training, TrainingData, Workspace, configured_method

_CALIBRATION_FOLDS = 5


@dataclass
class Fitted:
    saved: SavedModel
    trained: Trained
    training: Training
    seconds: float  # what it would take with nothing to reuse
    fair: tuple[np.ndarray, np.ndarray]  # held-out probabilities and predictions, by choices that did not see them

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and the predicted labels of the documents that were held out."""
        return self.training.data.targets[self.trained.rows], self.saved.calibrator.predict(self.trained.logits)

    @cached_property
    def estimate(self) -> Interval:
        """Of macro F1 on new documents."""
        return self.trained.estimate or macro_f1_interval(self.held_out[0], self.fair[1], self.training.data.task)


def check(settings: FitSettings, multilabel: bool) -> None:
    """Refuse what cannot work, before anything is trained or written."""
    if settings.train.threshold and not multilabel:
        raise LongdocError("train.threshold is for multi-label data, and these documents have one label each.")
    configured_method(settings).check(settings)


def fit(data: TrainingData, settings: FitSettings, workspace: Workspace) -> Fitted:
    method, training, started = configured_method(settings), Training(settings, data, workspace), time.perf_counter()
    trained = method.learn_from(method.settings_of(settings), training)
    if training.unread is None:
        training.report_read([len(text) for text in data.texts])
    task, truth = data.task, data.targets[trained.rows]
    calibrator = trained.calibrator or Calibrator.fit(trained.logits, truth, task.multilabel, settings.train)
    seconds = time.perf_counter() - started + training.seconds_saved

    logits, predicted = trained.cross_fitted or (trained.logits, _cross_calibrated(trained.logits, truth, training))
    probabilities = calibrator.probabilities(logits)
    familiarity, familiar = Familiarity.learn(data.texts, trained.logits, trained.rows, task, WORDS)
    sureness, right = confidence(probabilities, predicted, task.multilabel), (predicted == truth).all(1)
    saved = SavedModel(
        trained.model,
        calibrator,
        training_data={"signatures": training_signatures(data.documents)},
        familiarity=familiarity,
        track_record=TrackRecord.of(sureness, right, familiar, len(data.documents)),
    )
    return Fitted(saved, trained, training, seconds, (probabilities, predicted))


def _cross_calibrated(logits: np.ndarray, truth: np.ndarray, training: Training) -> np.ndarray:
    """Predictions for which no document is scored by biases or thresholds that were fitted to it."""
    folds, predicted = np.arange(len(truth)) % _CALIBRATION_FOLDS, np.zeros_like(truth)
    for fold in set(folds):
        own, others = folds == fold, (folds != fold) | (len(truth) == 1)
        calibrator = Calibrator.fit(
            logits[others], truth[others], training.data.task.multilabel, training.settings.train
        )
        predicted[own] = calibrator.predict(logits[own])
    return predicted
