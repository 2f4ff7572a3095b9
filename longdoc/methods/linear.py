"""TF-IDF with a linear support-vector classifier: the floor that every comparison shows."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from longdoc.config.settings import FitSettings, Section, TrainSettings
from longdoc.data.words import WordRules
from longdoc.models.calibration import Calibrator
from longdoc.models.linear import LinearModel, TermFeatures, fit_svm
from longdoc.training.base import Method, Trained, Training


class LinearSettings(Section):
    ngrams: Annotated[int, Field(ge=1, le=3)]
    c_grid: Annotated[list[PositiveFloat], Field(min_length=1)]
    opening_words: PositiveInt | None


class Linear(Method):
    Settings = LinearSettings

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        used = ("class_weights", "calibration", "threshold")
        of_train = (f"train.{key}" for key in TrainSettings.model_fields if key not in used)
        return "fusion", "encoder", "trainer", *of_train

    @classmethod
    def learn_from(cls, settings: LinearSettings, training: Training) -> Trained:
        return learn_linear(settings, training, balanced=training.settings.train.class_weights == "balanced")


def learn_linear(settings: LinearSettings, training: Training, balanced: bool) -> Trained:
    data, job = training.data, training.settings
    rules, truth = WordRules(strip_arabic_marks=job.normalize_arabic), data.targets[data.validation]
    opening = TermFeatures(rules, 2, settings.opening_words) if settings.opening_words else None
    model = LinearModel(data.task, TermFeatures(rules, settings.ngrams), opening)
    train, validation = model.features(data.texts[data.train], fit=True), model.features(data.texts[data.validation])

    def validation_loss(machine: tuple[np.ndarray, np.ndarray]) -> float:
        logits = validation @ machine[0] + machine[1]
        return Calibrator.fit(logits, truth, data.task.multilabel, job.train).loss(logits, truth)

    machines = (fit_svm(train, data.targets[data.train], c, balanced, job.seed) for c in settings.c_grid)
    model.weight, model.bias = min(machines, key=validation_loss)
    return Trained(model, validation @ model.weight + model.bias, data.validation)
