"""TF-IDF with a linear support-vector classifier: the floor that every comparison shows."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from torch import Tensor

from longdoc.config.settings import Job, Section, TrainSettings
from longdoc.data.corpus import Task
from longdoc.data.text import first_words, strip_arabic_marks
from longdoc.errors import LongdocError
from longdoc.methods.base import Assets, Method, Scores, Training

_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"  # Chinese and Japanese go by character
_OPENING_WEIGHT = 0.5  # beside 1 for the whole text


class LinearSettings(Section):
    ngrams: Annotated[int, Field(ge=1, le=3)]
    c_grid: Annotated[list[PositiveFloat], Field(min_length=1)]
    opening_words: PositiveInt | None = None


class Linear(Method):
    Settings = LinearSettings
    idf: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(
        self, settings: Any, task: Task, normalize_arabic: bool, terms: Sequence[str] = (), opening: Sequence[str] = ()
    ) -> None:
        super().__init__(settings, task)
        self.normalize_arabic = normalize_arabic
        self.counters = {"terms": self._counter(None, settings.ngrams, vocabulary=terms or None)}
        if opening:
            self.counters["opening"] = self._counter(settings.opening_words, 2, vocabulary=opening)
        self.register_buffer("idf", torch.zeros(len(terms) + len(opening)))
        self.register_buffer("weight", torch.zeros(len(self.idf), len(task.classes)))
        self.register_buffer("bias", torch.zeros(len(task.classes)))

    def _counter(self, words: int | None, ngrams: int, **options: Any) -> CountVectorizer:
        def prepare(text: str) -> str:
            text = first_words(text, words)
            return (strip_arabic_marks(text) if self.normalize_arabic else text).lower()

        return CountVectorizer(
            preprocessor=prepare, token_pattern=_WORD, ngram_range=(1, ngrams), dtype=np.float32, **options
        )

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
        terms = {name: counter.get_feature_names_out().tolist() for name, counter in self.counters.items()}
        return {"terms.json": json.dumps({"normalize_arabic": self.normalize_arabic, **terms}, ensure_ascii=False)}

    def fit(self, training: Training) -> Tensor:
        training.report_reading([len(text) for text in training.data.texts])
        return self.learn(training, balanced=training.job.train.class_weights == "balanced")

    def learn(self, training: Training, balanced: bool) -> Tensor:
        data = training.data
        texts, targets = data.texts[data.train], data.targets[data.train]
        try:
            counts = [self.counters["terms"].fit_transform(texts)]
        except ValueError as error:
            raise LongdocError("The training documents hold no words.") from error
        if self.settings.opening_words:
            with suppress(ValueError):  # no two openings share a word
                opening = self._counter(self.settings.opening_words, 2, min_df=2)
                counts.append(opening.fit_transform(texts))
                self.counters["opening"] = opening
        holders = np.concatenate([one.getnnz(axis=0) for one in counts])
        self.idf = torch.from_numpy(np.log((1 + len(texts)) / (1 + holders)) + 1).float()
        train, validation = self._weighted(counts), self._features(data.texts[data.validation])
        candidates = (self._separate(train, targets, c, balanced, training.job.seed) for c in self.settings.c_grid)
        self.weight, self.bias = min(candidates, key=lambda planes: training.judge(_margins(validation, *planes)).loss)
        return _margins(validation, self.weight, self.bias)

    def score(self, texts: Sequence[str]) -> Scores:
        return Scores(_margins(self._features(texts), self.weight, self.bias), [[(0, len(text))] for text in texts])

    def _features(self, texts: Sequence[str]) -> Any:
        return self._weighted([counter.transform(texts) for counter in self.counters.values()])

    def _weighted(self, counts: list[Any]) -> Any:
        """The whole text and the opening each have a length of their own, so a long text never drowns its opening."""
        for one, idf in zip(counts, self.idf.split([one.shape[1] for one in counts]), strict=True):
            one.data = (1 + np.log(one.data)) * idf.numpy()[one.indices]
        whole, *opening = map(normalize, counts)
        return sparse.hstack([whole, *(_OPENING_WEIGHT * one for one in opening)], format="csr")

    def _separate(
        self, features: Any, targets: np.ndarray, c: float, balanced: bool, seed: int
    ) -> tuple[Tensor, Tensor]:
        """One plane for each class against the rest."""
        balance = "balanced" if balanced else None
        weight, bias = torch.zeros(features.shape[1], targets.shape[1]), torch.zeros(targets.shape[1])
        for column, members in enumerate(targets.T):
            if members.all() or not members.any():
                bias[column] = 1 if members.any() else -1
                continue
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # validation is the judge
                machine = LinearSVC(C=c, class_weight=balance, random_state=seed).fit(features, members)
            weight[:, column], bias[column] = torch.from_numpy(machine.coef_[0]), machine.intercept_[0]
        return weight, bias


def _margins(features: Any, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.from_numpy(features @ weight.numpy()) + bias
