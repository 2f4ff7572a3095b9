import random

import numpy as np
import pytest
import tiny
import torch
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from longdoc import Classifier
from longdoc.data.batching import Example, inclusion_probabilities
from longdoc.encoder.loading import pretrained_model
from longdoc.models.calibration import blend_weights
from longdoc.training import estimate
from longdoc.training.stages import schedule

SHORT_CHUNKS = "method=hybrid", "method.max_tokens=32"


def needles(count, words=400):
    """One sentence at a random place tells the label."""
    rng = random.Random(0)
    for number in range(count):
        label, before = list(tiny.CLUES)[number % 3], rng.randrange(words)
        text = " ".join([tiny.filler(rng, before), tiny.clue(label), tiny.filler(rng, words - before)])
        yield {"id": f"doc{number}", "text": text, "label": label}


@pytest.fixture(scope="module")
def encoder_alone(train):
    return train(*SHORT_CHUNKS, "method.linear=false", "method.sampled_chunks=2", "train.epochs=2", rows=needles(90))


def test_the_encoder_alone_finds_one_chunk_in_sixteen_and_trains_on_two(encoder_alone):
    result = tiny.result_of(encoder_alone)
    assert result["test"]["macro_f1"] > 0.9 and result["data"]["cut_documents"] == 0
    inputs = 2 * 2 * result["data"]["documents"]["train"]
    assert 28 * inputs < result["cost"]["train_tokens"] <= 32 * inputs
    assert not list(encoder_alone.rglob("terms.json"))


def test_scores_are_attention_over_transformers_own_vectors(encoder_alone):
    model = Classifier.load(encoder_alone, device="cpu").saved.model
    method = model.network
    texts = [row["text"] for row in needles(2, words=100)]
    for text, ours in zip(method.tokenizer(texts), torch.from_numpy(model.score(texts).logits), strict=True):
        spans = [span for (span,) in method.choose(text)]
        assert [0, *(end for _, end in spans)] == [*(start for start, _ in spans), len(text)]
        inputs = [torch.tensor([[2, *text.ids[start:end], 3]]) for start, end in spans]
        vectors = torch.cat([method.encoder.model(ids).last_hidden_state.mean(1) for ids in inputs])
        (first, last, share, depth), starts = method.attention.place.weight[0], torch.tensor(spans)[:, 0]
        scores = vectors @ method.attention.content.weight[0] + share * starts / len(text)
        scores += depth * torch.log(1 + starts / 32)
        scores[0] += first
        scores[-1] += last
        torch.testing.assert_close(ours, scores.softmax(0) @ method.head(vectors), atol=1e-3, rtol=1e-3)


def test_a_sampled_chunk_stands_for_those_left_out(encoder_alone):
    method = Classifier.load(encoder_alone, device="cpu").saved.model.network
    text = next(method.tokenizer(["levy duty wage the farm of a note " * 5]))
    one, other = [(1, 9)], [(12, 20)]
    whole, sample = Example(text, [one, one, one, other]), Example(text, [one, other], inclusion=np.array([1 / 3, 1]))
    torch.testing.assert_close(method.document_logits([sample]), method.document_logits([whole]), atol=1e-4, rtol=1e-4)


def test_attention_learns_that_only_the_opening_counts(train):
    rng, names = random.Random(0), list(tiny.CLUES)
    table = []
    for number in range(120):  # every document holds every clue, so the words alone tell nothing
        order = [*names[number % 3 :], *names[: number % 3]]
        table.append({"text": " ".join(f"{tiny.clue(one)} {tiny.filler(rng, 63)}" for one in order), "label": order[0]})
    for overrides in (
        "method=hybrid method.max_tokens=92 method.linear=false",
        "method=linear method.opening_words=50",
    ):
        assert tiny.result_of(train(*overrides.split(), "train.epochs=1", rows=table))["test"]["macro_f1"] > 0.9
    assert tiny.result_of(train("method=linear", rows=table))["test"]["macro_f1"] < 0.6


def test_without_fine_tuning_the_encoder_stays_as_it_was(train, tiny_encoder):
    folder = train(*SHORT_CHUNKS, "method.fine_tune=false")
    saved = Classifier.load(folder, device="cpu").saved.model.members["encoder"].network.encoder.model
    torch.testing.assert_close(saved.state_dict(), pretrained_model(str(tiny_encoder)).state_dict())
    assert tiny.result_of(folder)["test"]["macro_f1"] > 0.9


def test_the_estimate_of_the_time_counts_the_epochs_that_a_small_corpus_gets(train, monkeypatch):
    planned = []
    monkeypatch.setattr(estimate, "schedule", lambda *given: planned.append(schedule(*given)) or planned[-1])
    folder = train(*SHORT_CHUNKS, "train.epochs=null", "train.min_updates=55", "train.patience=null")
    assert planned[0][0] == tiny.result_of(folder)["stages"]["main"]["epochs"] == 5


def test_a_ruined_fine_tuning_falls_back_on_the_frozen_model(train):
    result = tiny.result_of(train(*SHORT_CHUNKS, "method.linear=false", "train.lr=10", "train.epochs=1"))
    assert result["stages"]["main"]["best_epoch"] == 0 and result["test"]["macro_f1"] > 0.9


def test_chunks_are_sampled_with_exactly_their_chances():
    rng = np.random.default_rng(0)
    assert inclusion_probabilities(np.array([0.7, 0.1, 0.15, 0.05]), 2) == pytest.approx([1, 1 / 3, 1 / 2, 1 / 6])
    for _ in range(200):
        weights, count = rng.dirichlet(np.full(rng.integers(1, 12), 0.3)) + 1e-3, rng.integers(1, 6)
        chances = inclusion_probabilities(weights, count)
        taken = Example(None, range(len(weights)), inclusion=chances).sampled(rng)
        assert len(set(taken.chunks)) == min(count, len(weights)) and chances.max() <= 1
        assert taken.inclusion.tolist() == chances[taken.chunks].tolist()
    reading = Example(None, range(4), inclusion=np.array([1 / 3, 1, 1 / 2, 1 / 6]))
    seen = np.bincount([chunk for _ in range(3000) for chunk in reading.sampled(rng).chunks]) / 3000
    assert seen == pytest.approx(reading.inclusion, abs=0.03)


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_blend_follows_what_each_model_knows_and_not_its_scale(multilabel):
    rng = np.random.default_rng(0)
    targets = rng.random((2000, 3)) < 0.4 if multilabel else np.eye(3, dtype=bool)[rng.integers(3, size=2000)]
    one, other, noise = (signal * targets + rng.normal(size=targets.shape) for signal in (1, 1, 0))
    first, second = blend_weights([one, 10 * other], targets, multilabel)
    assert first == pytest.approx(10 * second, rel=0.15)
    useful, useless = blend_weights([one, noise], targets, multilabel)
    assert useless < 0.1 * useful


def test_opening_features_are_scikit_learns(train):
    table = [row | {"split": ["train", "train", "validation", "test"][n % 4]} for n, row in enumerate(tiny.rows())]
    folder = train("method=linear", "method.c_grid=[1.0]", "method.opening_words=20", rows=table)
    texts, known = [row["text"] for row in table], [n for n, row in enumerate(table) if row["split"] == "train"]
    views = []
    for view, options in (
        (texts, {}),
        ([" ".join(t.split()[:20]) for t in texts], {"ngram_range": (1, 2), "min_df": 2}),
    ):
        vectorizer = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+", **options)
        views.append(vectorizer.fit([view[n] for n in known]).transform(view))
    features = sparse.hstack([views[0], views[1] / 2], format="csr")
    machine = LinearSVC(random_state=0).fit(features[known], [table[n]["label"] for n in known])
    margins = Classifier.load(folder).saved.model.score(texts).logits
    np.testing.assert_allclose(margins, machine.decision_function(features), atol=1e-3)
