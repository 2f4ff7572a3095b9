"""Multi-label runs' test scores with two rules for thresholds: `python benchmarks/thresholds.py RUN...`."""

import sys
from pathlib import Path

import numpy as np
from common import job_in, probabilities
from sklearn.metrics import precision_recall_curve

from longdoc import Classifier
from longdoc.data.corpus import label_matrix
from longdoc.results.metrics import metrics
from longdoc.sweeps.job import at_scale, corpus_of


def with_best_f1(truth: np.ndarray, chances: np.ndarray) -> float:
    if not truth.any():
        return 0.5
    precision, recall, thresholds = precision_recall_curve(truth, chances)
    return thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-9))[:-1])]


for run in map(Path, sys.argv[1:]):
    job = job_in(run)
    classifier, corpus = at_scale(job, Classifier.load(run)), corpus_of(job)
    task, splits = classifier.task, (corpus.validation, corpus.test)
    known, truth = (label_matrix([one.labels or () for one in split], task.classes) for split in splits)
    checks, chances = (probabilities([row for row, _ in classifier.stream(split)]) for split in splits)
    best = np.array(list(map(with_best_f1, known.T, checks.T, strict=True)))
    predictions = classifier.saved.calibrator.labels(chances), chances >= best  # as scikit-learn's curve counts
    own, other = (100 * metrics(truth, predicted, task)["macro_f1"] for predicted in predictions)
    print(f"{run.name}: macro F1 {own:.1f} as it is, and {other:.1f} with the best F1 on {len(known):,} documents.")
