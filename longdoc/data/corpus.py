"""Documents, and a labelled corpus of them in three splits."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    text: str
    labels: tuple[str, ...] | None = None  # None: unlabelled. Empty: a multi-label document that has no label.
    split: str | None = None  # one of SPLITS, where the user or the publisher gives it
    group: str | None = None  # documents of one group stay in one split
    date: str | None = None  # ISO 8601, so that it sorts
    listed: bool = False  # the labels came as a list, which makes the corpus multi-label
    fold: int | None = None  # for cross-validation, from 0. A loader sets it where the publisher gives folds.
    problem: str | None = None  # why its file could not be read; the text is then empty


@dataclass(frozen=True)
class Task:
    """What is predicted. It is saved with a model."""

    classes: tuple[str, ...]
    multilabel: bool = False
    none_class: bool = False  # score an extra "no label" class, as LexGLUE does
    language: str = "en"


@dataclass(frozen=True)
class Corpus:
    name: str
    task: Task
    train: list[Document]
    validation: list[Document]
    test: list[Document]
    notes: list[str] = field(default_factory=list)  # what was left out or overlaps: printed and recorded by a run

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A hash of each split's ids, texts and labels."""
        return {split: _fingerprint(getattr(self, split)) for split in SPLITS}


def title_of(dataset: str) -> str:
    """A data set's name for a message, where "files" would puzzle one who never typed dataset=files."""
    return "Your data" if dataset == "files" else dataset


def label_matrix(labels: Sequence[Iterable[str]], classes: Sequence[str]) -> np.ndarray:
    """[documents, classes], true where the document has the class."""
    column = {name: index for index, name in enumerate(classes)}
    matrix = np.zeros((len(labels), len(classes)), dtype=bool)
    for row, names in enumerate(labels):
        matrix[row, [column[name] for name in names]] = True
    return matrix


def with_no_label(matrix: np.ndarray) -> np.ndarray:
    """With a last column for the documents that have no class."""
    return np.column_stack([matrix, ~matrix.any(1)])


def _fingerprint(documents: Iterable[Document]) -> str:
    hasher = hashlib.sha256()
    for document in documents:
        hasher.update(json.dumps([document.id, document.labels, len(document.text)]).encode())
        hasher.update(document.text.encode())
    return hasher.hexdigest()[:16]
