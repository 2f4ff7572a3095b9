"""What a model's page says beyond its scores. It takes a second or two, whatever the size of the corpus."""

import math

import numpy as np
from scipy import linalg, sparse

from longdoc.data.corpus import Task
from longdoc.data.splits import fold_numbers
from longdoc.data.words import WORDS
from longdoc.models.calibration import confidence
from longdoc.models.lexicon import Lexicon
from longdoc.models.linear import TermFeatures
from longdoc.results.metrics import macro_f1
from longdoc.results.pages.model import Insights, Point, Promise
from longdoc.results.review import HeldOut
from longdoc.training.fit import Fitted

_MOST_DOCUMENTS, _MOST_WORDS = 2000, 400_000  # that the simple model learns from
_FOLDS, _PENALTY = 4, 0.5
_FEWEST_LABELS = 8  # at a point of the learning curve
_TELLING_WORDS = 8
_ACCURACIES = (0.9, 0.95, 0.98, 0.99)


def insights(fitted: Fitted) -> Insights:
    data, saved, seed = fitted.training.data, fitted.saved, fitted.training.settings.seed
    task, truth, (probabilities, predicted) = data.task, fitted.held_out[0], fitted.fair
    assert saved.track_record
    rules = map(saved.track_record.acceptance, _ACCURACIES)

    sample = np.random.default_rng(seed).permutation(len(data.documents))[:_MOST_DOCUMENTS].tolist()
    features, targets = TermFeatures(WORDS, 1, _MOST_WORDS // len(sample)), data.targets[sample]
    matrix = features.fit_transform([data.texts[row] for row in sample])
    kernel, folds = (matrix @ matrix.T).toarray(), fold_numbers([data.documents[row] for row in sample], _FOLDS, seed)
    if not (lexicon := (own := saved.model.lexicon())):
        words, weight = {word: at for at, word in enumerate(features.terms)}, matrix.T @ _duals(kernel, targets)
        lexicon = Lexicon.of(WORDS, False, words, np.zeros(0, dtype=int), sparse.csr_array(weight), task.multilabel)

    ids = np.array([document.id for document in data.documents])[fitted.trained.rows].tolist()
    return Insights(
        confidence=confidence(probabilities, predicted, task.multilabel),
        right=(predicted == truth).all(1),
        promises=[Promise(rule.accuracy, rule.share, rule.labels_needed) for rule in rules],
        telling_words=dict(zip(task.classes, lexicon.strongest(_TELLING_WORDS), strict=True)),
        words_are_own=own is not None,
        learning_curve=learning_curve(kernel, targets, folds, task),
        doubtful=HeldOut(task, ids, truth, saved.calibrator.probabilities(fitted.trained.logits)).doubtful(),
    )


def learning_curve(kernel: np.ndarray, targets: np.ndarray, folds: np.ndarray, task: Task) -> list[Point]:
    """The macro F1 of ridge regression over the folds, at doubling numbers of documents, which come in random order."""
    numbers, curve = np.unique(folds), list[Point]()
    for share in (1 / 8, 1 / 4, 1 / 2, 1):
        if (size := round(share * len(folds) * (1 - 1 / len(numbers)))) < _FEWEST_LABELS:
            continue
        predicted = np.zeros_like(targets)
        for fold in numbers:
            test, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            train = others[: math.ceil(share * len(others))]
            scores = kernel[np.ix_(test, train)] @ _duals(kernel[np.ix_(train, train)], targets[train])
            if task.multilabel:  # each label goes to as large a share of documents as had it
                predicted[test] = (-scores).argsort(0).argsort(0) < np.round(targets[train].mean(0) * len(test))
            else:
                predicted[test, (scores + targets[train].mean(0) / 2).argmax(1)] = True
        curve.append((size, macro_f1(targets, predicted, task)))
    return curve if len(curve) > 1 else []  # one point shows no trend


def _duals(kernel: np.ndarray, targets: np.ndarray) -> np.ndarray:
    factor = linalg.cho_factor(kernel + _PENALTY * np.eye(len(kernel), dtype=np.float32))
    return linalg.cho_solve(factor, targets - targets.mean(0, dtype=np.float32))
