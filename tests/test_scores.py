import numpy as np
import pytest
import torch
from scipy import special
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from longdoc.config.composer import Composer
from longdoc.config.settings import TrainSettings
from longdoc.data.corpus import Task
from longdoc.methods import selection
from longdoc.models.calibration import Calibrator
from longdoc.models.pooling import pool_logits
from longdoc.results import metrics
from longdoc.training.probe import linear_probe
from longdoc.training.stages import schedule

DEFAULTS = TrainSettings.checked(Composer().grid([], sweeping=False)[0].settings["train"])


@pytest.mark.parametrize(("classes", "multilabel", "none_class"), [(2, 0, 0), (6, 0, 0), (4, 1, 0), (4, 1, 1)])
def test_metrics_match_scikit_learn(classes, multilabel, none_class):
    rng, task = np.random.default_rng(0), Task(tuple("abcdef"[:classes]), bool(multilabel), bool(none_class))
    for documents in [1, 3, 5, 8, 40] * 3:  # the small ones lack some classes
        if multilabel:
            sides = rng.random((2, documents, classes)) < 0.3
            plain = np.concatenate([sides, ~sides.any(2, keepdims=True)], axis=2) if none_class else sides
        else:
            plain = rng.integers(classes, size=(2, documents))
            sides = np.eye(classes, dtype=bool)[plain]
            assert metrics.confusion(*sides, task) == reference.confusion_matrix(*plain, labels=range(classes)).tolist()
        expected = {"accuracy": reference.accuracy_score(*plain)}
        for average in ("macro", "micro", "weighted"):
            values = reference.precision_recall_fscore_support(*plain, average=average, zero_division=0)
            expected |= {f"{average}_{name}": values[at] for at, name in enumerate(["precision", "recall", "f1"])}
        assert metrics.metrics(*sides, task) == pytest.approx(expected, abs=1e-6)


def test_pooling_on_a_worked_example():
    chunks = torch.tensor([[0.6, 0.4], [0.6, 0.4], [0.06, 0.94]])
    assert pool_logits(chunks.log(), "mean", False).exp().tolist() == pytest.approx([0.42, 0.58])
    assert pool_logits(chunks.log(), "max", False).exp().tolist() == pytest.approx([0.6, 0.94])
    assert pool_logits(chunks.log(), "vote", False).exp().tolist() == pytest.approx([2.42 / 4, 1.58 / 4])
    assert pool_logits(chunks.logit(), "mean", True).sigmoid().tolist() == pytest.approx([0.42, 0.58])
    assert pool_logits(chunks.logit(), "max", True).sigmoid().tolist() == pytest.approx([0.6, 0.94])
    assert pool_logits(chunks.logit(), "vote", True).sigmoid().tolist() == pytest.approx([2.42 / 4, 1.58 / 4])


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(("factor", "shift"), [(4, 0), (0.1, 0), (0.1, 0.5)])
def test_calibration_recovers_the_true_probabilities(multilabel, factor, shift):
    rng = np.random.default_rng(0)
    honest = rng.normal(0, 1.5, (4000, 3))
    true = special.expit(honest) if multilabel else special.softmax(honest, axis=1)
    targets = rng.random(true.shape) < true if multilabel else rng.multinomial(1, true).astype(bool)
    logits = factor * honest + [shift, 0, 0]
    calibrator = Calibrator.fit(logits, targets, multilabel, DEFAULTS)
    assert np.abs(calibrator.probabilities(logits) - true).mean() < 0.015
    assert any(calibrator.bias) == bool(shift)


def test_a_few_right_answers_do_not_make_a_model_certain():
    targets = np.eye(2, dtype=bool)[[0, 1] * 4]
    assert Calibrator.fit(targets * 1.0, targets, False, DEFAULTS).probabilities(targets * 1.0).max() < 0.96


def sampled_labels(rng, count):
    """Scores that are neither scaled nor centred, of a rare label and a common one."""
    true_logits = rng.normal([-4, 0], 1.5, (count, 2))
    return true_logits / 4 + 0.3, rng.random(true_logits.shape) < special.expit(true_logits)


def test_thresholds_from_few_documents_come_close_to_the_best_on_many():
    rng = np.random.default_rng(0)
    logits, targets = sampled_labels(rng, 5000)
    curves = (reference.precision_recall_curve(*pair) for pair in zip(targets.T, logits.T, strict=True))
    best = [np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9)) for precision, recall, _ in curves]
    calibrators = (Calibrator.fit(*sampled_labels(rng, 100), True, DEFAULTS) for _ in range(20))
    scores = [reference.f1_score(targets, one.predict(logits), average=None) for one in calibrators]
    assert np.mean(scores, 0) == pytest.approx(best, abs=0.04)


@pytest.mark.parametrize("calibration", ["none", "temperature"])
def test_less_calibration_changes_the_probabilities_and_not_the_labels(calibration):
    logits, targets = sampled_labels(np.random.default_rng(0), 300)
    settings = DEFAULTS, DEFAULTS.model_copy(update={"calibration": calibration})
    full, other = (Calibrator.fit(logits, targets, True, one) for one in settings)
    assert not np.allclose(full.probabilities(logits), other.probabilities(logits), atol=0.1)
    assert np.array_equal(full.predict(logits), other.predict(logits))


@pytest.mark.parametrize("offset", [0, 3])
def test_the_probe_is_a_logistic_regression_on_centred_vectors(offset):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(90) % 3
    vectors = torch.randn(90, 5, generator=generator) + torch.eye(5)[labels] + offset
    head = linear_probe(vectors, 3, lambda logits: torch.nn.functional.cross_entropy(logits, labels, reduction="sum"))
    centred = vectors - vectors.mean(0)
    features = (centred / centred.norm(dim=1).mean()).numpy()
    expected = LogisticRegression(alpha=1 / 3).fit(features, labels.numpy()).predict_proba(features)
    np.testing.assert_allclose(torch.nn.functional.linear(vectors, **head).softmax(1), expected, atol=0.01)


def unit(*degrees):
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


@pytest.mark.parametrize("angular", [False, True])
def test_marginal_relevance_trades_relevance_for_variety(angular):
    vectors = unit(0, 10, 12, 90)  # their mean lies at 25 degrees
    assert list(selection.by_marginal_relevance(vectors, 1.0, angular)) == [2, 1, 0, 3]
    assert list(selection.by_marginal_relevance(vectors, 0.3, angular)) == ([2, 3, 0, 1] if angular else [2, 3, 1, 0])


def test_textrank_is_pagerank_on_the_full_graph():
    vectors = unit(*np.random.default_rng(0).uniform(0, 200, 30))
    edges = (1 + vectors @ vectors.T) * (1 - np.eye(30))
    rank = np.linalg.solve(np.eye(30) - 0.85 * edges / edges.sum(0), np.full(30, 0.15))
    assert selection.by_textrank(vectors) == np.argsort(-rank).tolist()


def test_sentences_fill_the_input_in_document_order():
    assert selection.fill([3, 1, 2, 0], [10, 50, 45, 40], room=100) == [0, 1, 3]


def test_small_corpora_get_smaller_batches_and_more_epochs():
    assert [schedule(examples, 16, None, DEFAULTS) for examples in (20, 70, 400, 10_000)] == [
        (10, 4),
        (8, 4),
        (3, 8),
        (3, 16),
    ]
    assert schedule(20, 16, 2, DEFAULTS.model_copy(update={"batch_size": 32})) == (2, 32)
