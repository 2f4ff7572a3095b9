"""Linear probes: how well one aspect of a document predicts its label. They never see the test split."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from longdoc.data.corpus import Corpus, Document, label_matrix
from longdoc.data.splits import subset
from longdoc.data.words import WORDS

Features = Callable[[str], list[str]]
Marks = NDArray[np.bool_]  # documents by classes

WINDOW_WORDS = 400

_MOST_TRAIN = 3000
_MOST_VALIDATION = 1500
_MOST_CLASSES = 50
_LENGTH_BINS = 8
_SHUFFLES = 200
_SHORTCUT_GAIN = 0.15  # macro F1 above chance
_SHORTCUT_SHARE = 0.75  # of what the best probe of the text gains over chance


@dataclass(frozen=True)
class Probe:
    name: str
    macro_f1: float
    chance: float  # the mean score of the same predictions, shuffled
    beats_chance: bool  # it scores higher than every shuffle
    cues: dict[str, list[str]]  # for shortcuts: the features that most point to each class
    flagged: bool = False  # a shortcut that predicts nearly as well as the text


@dataclass(frozen=True)
class Probes:
    train_documents: int
    validation_documents: int
    classes: int
    signal: list[Probe]
    shortcuts: list[Probe]


def run_probes(corpus: Corpus) -> Probes:
    counts = Counter(label for document in corpus.train for label in document.labels or ())
    classes = [label for label, _ in counts.most_common(_MOST_CLASSES)]
    train = subset(corpus.train, _MOST_TRAIN, seed=0, keep_every_class=True)
    validation = subset(corpus.validation, _MOST_VALIDATION, seed=0)
    probe = partial(_probe, train, validation, classes, corpus.task.multilabel)

    words = cache(lambda text: list(map(sys.intern, WORDS.split(text))))  # five probes read them
    places = {"start": 0, "middle": 0.5, "end": 1}
    signal = [probe(name, partial(_window, words=words, place=place)) for name, place in places.items()]
    signal.append(probe("whole text", words))
    edges = np.quantile([len(words(document.text)) for document in train], np.linspace(0, 1, _LENGTH_BINS + 1)[1:-1])
    shortcuts = [
        probe("length", partial(_length_band, words=words, edges=np.unique(edges.round().astype(int))), with_cues=True),
        probe("first token", partial(_opening, tokens=1), with_cues=True),
        probe("first 5 tokens", partial(_opening, tokens=5), with_cues=True),
    ]
    needed = max(_SHORTCUT_GAIN, _SHORTCUT_SHARE * max(found.macro_f1 - found.chance for found in signal))
    shortcuts = [replace(s, flagged=s.beats_chance and s.macro_f1 - s.chance >= needed) for s in shortcuts]
    return Probes(len(train), len(validation), len(classes), signal, shortcuts)


def macro_f1(truth: Marks, predicted: Marks) -> float:
    """Over the classes that occur in either. scikit-learn's is too slow to repeat for every shuffle."""
    marked = truth.sum(axis=0) + predicted.sum(axis=0)
    hits = (truth & predicted).sum(axis=0)
    return float(np.mean(2 * hits[marked > 0] / marked[marked > 0])) if marked.any() else 0.0


def _window(text: str, words: Features, place: float) -> list[str]:
    """A third of the text at most, so that the windows of a short document do not overlap."""
    found = words(text)
    size = min(WINDOW_WORDS, max(len(found) // 3, 1))
    start = round(place * (len(found) - size))
    return found[start : start + size]


def _opening(text: str, tokens: int) -> list[str]:
    """Each prefix of the first tokens, and each token alone. Numbers and punctuation count as tokens."""
    found = [token for token in WORDS.split(WORDS.first(text, tokens), punctuation=True) if token != "\n"][:tokens]
    return [" ".join(found[: last + 1]) for last in range(len(found))] + [f"… {token}" for token in found[1:]]


def _length_band(text: str, words: Features, edges: NDArray[np.integer]) -> list[str]:
    band = int(np.searchsorted(edges, len(words(text))))
    if band == len(edges):
        return [f"over {edges[-1]:,} words"]
    return [f"{edges[band - 1] + 1 if band else 1:,} to {edges[band]:,} words"]


def _marks(documents: Sequence[Document], classes: Sequence[str]) -> Marks:
    return label_matrix([set(classes).intersection(document.labels or ()) for document in documents], classes)


def _probe(
    train: Sequence[Document],
    validation: Sequence[Document],
    classes: Sequence[str],
    multilabel: bool,
    name: str,
    features: Features,
    with_cues: bool = False,
) -> Probe:
    vectorizer = TfidfVectorizer(analyzer=lambda text: features(text) or ["no words"], sublinear_tf=True)
    inputs = vectorizer.fit_transform([document.text for document in train])
    targets = _marks(train, classes)
    weights, biases = np.zeros((len(classes), inputs.shape[1])), np.where(targets.all(axis=0), 1.0, -1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for index in np.flatnonzero(~targets.all(axis=0)):
            model = LinearSVC(class_weight="balanced", tol=1e-2, random_state=0).fit(inputs, targets[:, index])
            weights[index], biases[index] = model.coef_[0], model.intercept_[0]

    margins = vectorizer.transform([document.text for document in validation]) @ weights.T + biases
    predicted = margins > 0 if multilabel else np.eye(len(classes), dtype=bool)[margins.argmax(axis=1)]
    truth = _marks(validation, classes)
    score, rng = macro_f1(truth, predicted), np.random.default_rng(0)
    shuffled = [macro_f1(truth, rng.permutation(predicted)) for _ in range(_SHUFFLES)]

    cues = {}
    if with_cues:
        names, present = vectorizer.get_feature_names_out(), (inputs > 0).astype(float)
        for label, members in zip(classes, targets.T, strict=True):
            surplus = present.T @ (members - members.mean())  # documents beyond the class's share of them
            cues[label] = [str(names[index]) for index in np.argsort(-surplus, kind="stable")[:3] if surplus[index] > 0]
    return Probe(name, score, float(np.mean(shuffled)), score > max(shuffled), cues)
