"""longdoc as a scikit-learn estimator."""

import logging
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from longdoc.config.composer import Composer, job_settings
from longdoc.config.settings import Job
from longdoc.data.cleaning import some
from longdoc.data.corpus import Document, Task
from longdoc.data.inputs import Labels, is_blank, label_name, texts_in
from longdoc.data.language import detect_language
from longdoc.data.loading import DatasetSettings
from longdoc.data.splits import carve_validation, subset
from longdoc.errors import LongdocError
from longdoc.inference.classifier import Classifier
from longdoc.inference.model_folder import save_model
from longdoc.results.metrics import as_estimate
from longdoc.storage import cache_folder, expanded, new_name
from longdoc.sweeps.run_folder import identity
from longdoc.training.base import TrainingData, Workspace
from longdoc.training.fit import check, fit
from longdoc.training.tracking import track

logger = logging.getLogger(__name__)

_DATASET_KEYS = {f"dataset.{key}" for key in ("text", "language", "none_class", "split_seed", "validation_share")}


class LongdocClassifier(ClassifierMixin, BaseEstimator):
    """Classifies long documents.

    `method` is a choice of the command's `method=`. `time_limit` is in seconds, or a text such as "10m", and is for
    the methods that can keep to one. `overrides` holds other keys of the command line, such as {"encoder": "minilm"}.

    After `fit`, `estimate_` is the macro F1 to expect on new documents, with its 95% interval, and `classifier_` is
    the `longdoc.Classifier`, which also gives evidence.
    """

    def __init__(
        self, method: str = "auto", time_limit: float | str | None = None, overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.method, self.time_limit, self.overrides = method, time_limit, overrides

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`y` has a label for each text, a list of labels, or a row of a 0/1 matrix.

        Documents of one of the `groups` stay together when some are held out, as near-copies do.
        """
        started, job = time.perf_counter(), self._job()
        labels = Labels.of(y)
        data = _training_data(texts_in(X, job.dataset["text"]), labels, groups, job)
        job = job.with_encoder(data.task.language, Composer().encoders())
        check(job, data.task.multilabel)

        columns = {"text": _column_name(X) or job.dataset["text"], "label": _column_name(y) or "label"}
        where = job.wandb.model_dump(exclude={"log_model"})
        with (
            tempfile.TemporaryDirectory(dir=cache_folder("fits")) as scratch,
            track(identity(job), folder=job.output, name=job.output.name, **where) as tracker,
        ):
            fitted = fit(data, job, Workspace(Path(scratch), Path(scratch), job.output, tracker, started))
            self.classifier_ = Classifier(replace(fitted.saved, columns=columns))
            self.estimate_ = as_estimate(fitted.estimate)
            tracker.log_estimate(self.estimate_)
            if job.wandb.log_model:
                self.save(job.output / "model")
                tracker.log_model(job.output / "model")
        self.classes_, self.class_shares_, self.label_form_ = labels.classes, data.targets.mean(0), labels.form
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[documents, classes]. A document with no text gets the classes' shares of the training documents."""
        check_is_fitted(self)
        rows = self.classifier_.predict(X)
        table = [self.class_shares_ if "problem" in row else list(row["probabilities"].values()) for row in rows]
        return np.reshape(table, (len(rows), len(self.classes_)))

    def predict(self, X: Any) -> Any:
        """Labels in the form and the type that `fit` was given."""
        probabilities = self.predict_proba(X)
        marks = self.classifier_.saved.calibrator.labels(probabilities)
        if self.label_form_ == "lists":
            return [self.classes_[row].tolist() for row in marks]
        return marks.astype(int) if self.label_form_ == "matrix" else self.classes_[marks.argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of documents whose labels are all right."""
        check_is_fitted(self)
        if self.label_form_ != "lists":  # scikit-learn's metrics take no lists of labels
            return super().score(X, y, sample_weight)
        right = [set(true) == set(predicted) for true, predicted in zip(y, self.predict(X), strict=True)]
        return float(np.average(right, weights=sample_weight))

    def save(self, folder: str | Path) -> None:
        """Write a model folder, which `Classifier.load` and the commands open."""
        check_is_fitted(self)
        save_model(self.classifier_.saved, expanded(folder))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.classifier_tags.multi_label = False, True, True
        return tags

    def _job(self) -> Job:
        overrides = dict(self.overrides or {})
        for key in overrides:
            if key.partition(".")[0] in ("dataset", "output", "experiment") and key not in _DATASET_KEYS:
                raise LongdocError(f"{key} is for `longdoc run`. The estimator learns from what `fit` is given.")
        overrides = {"dataset": "files", "method": self.method, "wandb.mode": "disabled"} | overrides
        values = job_settings(overrides)
        if self.time_limit is not None and "time_limit" in values["method"]:
            values = job_settings({"method.time_limit": self.time_limit} | overrides)
        elif self.time_limit is not None:
            logger.warning("time_limit does not apply to method=%s, and is ignored.", values["method"]["name"])
        if values["trainer"]["devices"] != 1:
            raise LongdocError(
                "The estimator trains on one device, which CUDA_VISIBLE_DEVICES chooses. For trainer.devices="
                f"{values['trainer']['devices']}, use `longdoc run` or a Lightning Trainer of your own."
            )
        return Job.checked(values | {"output": cache_folder("logs") / new_name()})


def _training_data(texts: list[str], labels: Labels, groups: Any, job: Job) -> TrainingData:
    groups = [None] * len(texts) if groups is None else [_group_name(group) for group in np.ravel(groups)]
    for name, count in (("labels", len(labels.targets)), ("groups", len(groups))):
        if count != len(texts):
            raise LongdocError(f"There are {len(texts):,} texts and {count:,} {name}. Give one for each text.")
    classes = np.array([label_name(label) for label in labels.classes], dtype=object)
    documents = [
        Document(str(position), text, tuple(classes[marks]), group=group)
        for position, (text, marks, group) in enumerate(zip(texts, labels.targets, groups, strict=True))
    ]
    if empty := [one.id for one in documents if is_blank(one.text)]:
        logger.warning("Documents left out because they have no text: %d (at %s).", len(empty), some(empty))
        documents = [one for one in documents if not is_blank(one.text)]
    if len({label for one in documents for label in one.labels or ()}) < 2:
        raise LongdocError("The documents have fewer than two classes. A classifier needs two or more.")

    settings = DatasetSettings.of(job.dataset | {"test_share": 0})
    train, validation = carve_validation(documents, settings.validation_share, settings.split_seed)
    if not validation:
        raise LongdocError(
            f"Too few documents: none of the {len(documents):,} can be held out for validation. Copies and near-copies "
            "of a text count as one, and so do the documents of a group."
        )
    train = subset(train, job.scale.train or len(train), seed=settings.split_seed, keep_every_class=True)
    validation = subset(validation, job.scale.validation or len(validation), seed=settings.split_seed)
    language = detect_language([one.text for one in train]) if settings.language == "auto" else settings.language
    task = Task(tuple(classes), labels.form != "single", settings.none_class, language)
    return TrainingData(task, train, validation, job.scale.max_words)


def _group_name(group: Any) -> str | None:
    """A missing value is no group."""
    return None if str(group) in ("None", "nan", "<NA>", "NaT", "") else label_name(group)


def _column_name(given: Any) -> str | None:
    """Of a Series, or of a data frame's only column. The saved model looks for it in a table."""
    names = list(given.columns) if hasattr(given, "columns") else [getattr(given, "name", None)]
    return names[0] if len(names) == 1 and isinstance(names[0], str) else None
