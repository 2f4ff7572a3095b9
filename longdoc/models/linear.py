"""TF-IDF of a document's words, and a linear score for each class.

scikit-learn takes a second to import, so only the functions that train import it.
"""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
from scipy import sparse

from longdoc.data.corpus import Task
from longdoc.data.words import WordRules
from longdoc.models.base import Model, Scores, State
from longdoc.models.experts.counts import count_spans
from longdoc.models.experts.expert import tf_idf, with_values
from longdoc.models.lexicon import Lexicon

_OPENING_WEIGHT = 0.5  # beside 1 for the whole text


@dataclass
class TermFeatures:
    """Sublinear TF-IDF of the word n-grams in a text, or in its first `max_words`."""

    rules: WordRules
    ngrams: int
    max_words: int | None = None
    terms: list[str] = field(default_factory=list)
    idf: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.float32))

    def __post_init__(self) -> None:
        self._columns = {term: column for column, term in enumerate(self.terms)}

    def fit_transform(self, texts: Sequence[str]) -> Any:
        """A term that only one text has is left out: it may be a name or an account number, and the model is shared."""
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

        counter = CountVectorizer(analyzer=self._terms_in, dtype=np.float32)
        if not any(map(self._terms_in, texts)):
            return self.transform(texts)
        counts = counter.fit_transform(texts)
        distinct = list({text: row for row, text in enumerate(texts)}.values())
        common = counts[distinct].getnnz(axis=0) > 1
        if not common.any():
            return self.transform(texts)
        self.terms, counts = counter.get_feature_names_out()[common].tolist(), counts[:, common]
        self.idf = TfidfTransformer().fit(counts).idf_
        self.__post_init__()
        return self._weighted(counts)

    def transform(self, texts: Sequence[str]) -> Any:
        rows = [np.fromiter(map(self._columns.get, self._terms_in(text), repeat(-1)), np.int32) for text in texts]
        columns, bounds = np.concatenate([np.zeros(0, np.int32), *rows]), np.cumsum([0, *map(len, rows)])
        return self._weighted(count_spans(columns, bounds[:-1], bounds[1:], len(self.terms)))

    def _terms_in(self, text: str) -> list[str]:
        words = self.rules.split(self.rules.first(text, self.max_words))
        runs = (zip(*(words[skip:] for skip in range(size)), strict=False) for size in range(2, self.ngrams + 1))
        return [*words, *map(" ".join, chain.from_iterable(runs))]

    def _weighted(self, counts: Any) -> Any:
        return sparse.csr_matrix(tf_idf(with_values(counts, 1 + np.log(counts.data)), self.idf))


def fit_svm(features: Any, targets: np.ndarray, c: float, balanced: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights, as [features, classes], and the biases of a linear SVM for each class against the rest."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    weight = np.zeros((features.shape[1], targets.shape[1]), dtype=np.float32)
    bias = 2 * targets.mean(0, dtype=np.float32) - 1  # for a class with nothing to learn from
    machine = LinearSVC(C=c, class_weight="balanced" if balanced else None, random_state=seed)
    for column, members in enumerate(targets.T):
        if features.shape[1] and members.any() and not members.all():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # validation scores it anyway
                machine.fit(features, members)
            weight[:, column], bias[column] = machine.coef_[0], machine.intercept_[0]
    return weight, bias


class LinearModel(Model):
    weight: np.ndarray  # [terms of the whole text and then of the opening, classes]
    bias: np.ndarray

    def __init__(self, task: Task, whole: TermFeatures, opening: TermFeatures | None) -> None:
        self.task, self.whole, self.opening = task, whole, opening

    def features(self, texts: Sequence[str], fit: bool = False) -> Any:
        """The whole text and the opening are each scaled to length 1, so a long text never drowns its opening."""
        whole, *opening = (view.fit_transform(texts) if fit else view.transform(texts) for view in self._views())
        return sparse.hstack([whole, *(_OPENING_WEIGHT * one for one in opening)], format="csr")

    def _views(self) -> list[TermFeatures]:
        return [self.whole, self.opening] if self.opening else [self.whole]

    def score(self, texts: Sequence[str]) -> Scores:
        return Scores(self.features(texts) @ self.weight + self.bias, [[(0, len(text))] for text in texts])

    def lexicon(self) -> Lexicon:
        """Of the whole text's words and pairs."""
        terms = [term.split(" ") for term in self.whole.terms]
        singles, doubles = ([row for row, term in enumerate(terms) if len(term) == size] for size in (1, 2))
        words = {terms[row][0]: number for number, row in enumerate(singles)}
        keys = np.array([words[terms[row][0]] * len(words) + words[terms[row][1]] for row in doubles], dtype=np.int64)
        rows = [*singles, *(doubles[index] for index in keys.argsort())]
        weight = sparse.csr_array(self.weight[rows] * self.whole.idf[rows, None])
        return Lexicon.of(self.whole.rules, False, words, np.sort(keys), weight, self.task.multilabel)

    def state(self) -> State:
        settings = {
            "words": self.whole.rules.model_dump(mode="json"),
            "ngrams": self.whole.ngrams,
            "opening_words": self.opening and self.opening.max_words,
        }
        terms = {"terms": self.whole.terms, "opening": self.opening.terms if self.opening else []}
        idf = np.concatenate([view.idf for view in self._views()])
        arrays = {"idf": idf, "weight": self.weight, "bias": self.bias}
        return State(settings, {"terms.json": json.dumps(terms, ensure_ascii=False)}, arrays)

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        settings, terms = state.settings, json.loads(state.files["terms.json"])
        rules, (idf, opening_idf) = WordRules(**settings["words"]), np.split(state.arrays["idf"], [len(terms["terms"])])
        opening = None
        if settings["opening_words"]:
            opening = TermFeatures(rules, 2, settings["opening_words"], terms.get("opening", []), opening_idf)
        model = cls(task, TermFeatures(rules, settings["ngrams"], None, terms["terms"], idf), opening)
        model.weight, model.bias = state.arrays["weight"], state.arrays["bias"]
        return model
