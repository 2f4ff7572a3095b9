"""The one function that trains. The command, the estimator and cross-validation all call it."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from longdoc.config.settings import FitSettings
from longdoc.data.copies import training_signatures
from longdoc.errors import LongdocError
from longdoc.inference.model_folder import SavedModel
from longdoc.models.calibration import Calibrator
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

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The true and the predicted labels of the documents that were held out."""
        return self.training.data.targets[self.trained.rows], self.saved.calibrator.predict(self.trained.logits)

    @cached_property
    def estimate(self) -> Interval:
        """Of macro F1 on new documents. No document is scored by biases or thresholds that were fitted to it."""
        if self.trained.estimate:
            return self.trained.estimate
        (truth, predicted), logits, task = self.held_out, self.trained.logits, self.training.data.task
        folds, predicted = np.arange(len(truth)) % _CALIBRATION_FOLDS, predicted.copy()
        for fold in set(folds) if len(truth) > 1 else ():
            others = folds != fold
            calibrator = Calibrator.fit(logits[others], truth[others], task.multilabel, self.training.settings.train)
            predicted[~others] = calibrator.predict(logits[~others])
        return macro_f1_interval(truth, predicted, task)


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
    calibrator = trained.calibrator or Calibrator.fit(
        trained.logits, data.targets[trained.rows], data.task.multilabel, settings.train
    )
    seconds = time.perf_counter() - started + training.seconds_saved
    saved = SavedModel(trained.model, calibrator, training_data={"signatures": training_signatures(data.documents)})
    return Fitted(saved, trained, training, seconds)
