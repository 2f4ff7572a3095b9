"""TF-IDF with a linear support-vector classifier: the floor that every comparison shows."""

import json
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from torch import Tensor

from longdoc.data.corpus import Task
from longdoc.data.text import strip_arabic_marks
from longdoc.errors import LongdocError
from longdoc.methods.base import Assets, Method, Scores, Training
from longdoc.settings import Job, Section, TrainSettings

_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"  # Chinese and Japanese go by character


class LinearSettings(Section):
    ngrams: Annotated[int, Field(ge=1, le=3)]
    c_grid: Annotated[list[PositiveFloat], Field(min_length=1)]


class Linear(Method):
    Settings = LinearSettings
    idf: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, settings: Any, task: Task, normalize_arabic: bool, terms: Sequence[str] = ()) -> None:
        super().__init__(settings, task)
        self.normalize_arabic = normalize_arabic
        self.counter = CountVectorizer(
            preprocessor=lambda text: (strip_arabic_marks(text) if normalize_arabic else text).lower(),
            token_pattern=_WORD,
            ngram_range=(1, settings.ngrams),
            vocabulary=terms or None,
            dtype=np.float32,
        )
        self.register_buffer("idf", torch.zeros(len(terms)))
        self.register_buffer("weight", torch.zeros(len(terms), len(task.classes)))
        self.register_buffer("bias", torch.zeros(len(task.classes)))

    @classmethod
    def unused_keys(cls, job: Job) -> tuple[str, ...]:
        used = ("class_weights", "calibration", "threshold")
        return (
            "fusion",
            "encoder",
            "trainer",
            *(f"train.{key}" for key in TrainSettings.model_fields if key not in used),
        )

    @classmethod
    def create(cls, job: Job, task: Task) -> Self:
        return cls(cls.settings_of(job), task, job.normalize_arabic)

    @classmethod
    def restore(cls, settings: Any, task: Task, assets: Assets) -> Self:
        return cls(settings, task, **json.loads(assets["terms.json"]))

    def assets(self) -> Assets:
        saved = {"normalize_arabic": self.normalize_arabic, "terms": self.counter.get_feature_names_out().tolist()}
        return {"terms.json": json.dumps(saved, ensure_ascii=False)}

    def fit(self, training: Training) -> Tensor:
        data = training.data
        training.report_reading([len(text) for text in data.texts])
        try:
            counts = self.counter.fit_transform(data.texts[data.train])
        except ValueError as error:
            raise LongdocError("The training documents hold no words.") from error
        self.idf = torch.from_numpy(np.log((1 + counts.shape[0]) / (1 + counts.getnnz(axis=0))) + 1).float()
        train, validation = self._weighted(counts), self._weighted(self.counter.transform(data.texts[data.validation]))
        candidates = (self._separate(train, data.targets[data.train], c, training.job) for c in self.settings.c_grid)
        self.weight, self.bias = min(candidates, key=lambda planes: training.judge(_margins(validation, *planes)).loss)
        return _margins(validation, self.weight, self.bias)

    def score(self, texts: Sequence[str]) -> Scores:
        margins = _margins(self._weighted(self.counter.transform(texts)), self.weight.cpu(), self.bias.cpu())
        return Scores(margins, [[(0, len(text))] for text in texts])

    def _weighted(self, counts: Any) -> Any:
        counts.data = (1 + np.log(counts.data)) * self.idf.cpu().numpy()[counts.indices]
        return normalize(counts)

    def _separate(self, features: Any, targets: np.ndarray, c: float, job: Job) -> tuple[Tensor, Tensor]:
        """One plane for each class against the rest."""
        balance = "balanced" if job.train.class_weights == "balanced" else None
        weight, bias = torch.zeros(features.shape[1], targets.shape[1]), torch.zeros(targets.shape[1])
        for column, members in enumerate(targets.T):
            if members.all() or not members.any():
                bias[column] = 1 if members.any() else -1
                continue
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # validation is the judge
                machine = LinearSVC(C=c, class_weight=balance, random_state=job.seed).fit(features, members)
            weight[:, column], bias[column] = torch.from_numpy(machine.coef_[0]), machine.intercept_[0]
        return weight, bias


def _margins(features: Any, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.from_numpy(features @ weight.numpy()) + bias
