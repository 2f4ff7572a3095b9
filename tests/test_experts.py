"""The parts of method=auto, each against scikit-learn or a worked example."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

from longdoc.auto import solvers
from longdoc.auto.blending import blend
from longdoc.auto.experts import passages
from longdoc.auto.problem import OutOfTime, Problem
from longdoc.auto.sparse_tier import EXPERTS
from longdoc.auto.stack import Stack, Tier
from longdoc.data.corpus import Document, Task
from longdoc.models.experts.counts import Counts, Vocabulary, WordSequences
from longdoc.models.experts.expert import experts_in, state_of
from longdoc.models.experts.sparse import PASSAGE, VIEWS
from longdoc.training.base import TrainingData

WORDS = [f"{first}{second}word" for first in "abcdef" for second in "uvwxyz"]


def texts(count, seed=0, longest=150):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(0, longest))) for _ in range(count)]


def counted(train, new=None):
    vocabulary = Vocabulary.learn(WordSequences.of(train, str.split))
    return Counts(vocabulary, WordSequences.of(train if new is None else new, str.split))


def problem(targets, multilabel=False, **changes):
    task = Task(tuple(f"class{number}" for number in range(targets.shape[1])), multilabel)
    parts = np.arange(len(targets)) % 20
    return Problem(task, targets, parts, parts % 5, 0, **changes)


def one_hot(count, classes, seed=0):
    return np.random.default_rng(seed).integers(classes, size=count)[:, None] == np.arange(classes)


def columns(matrix):
    return Counter(map(tuple, matrix.toarray().T.tolist()))


@pytest.mark.parametrize("seed", range(3))
def test_words_phrases_and_pieces_are_counted_as_scikit_learn_counts_them(seed):
    train, new = texts(40, seed), [*texts(9, seed + 10), "auword unheard auword"]
    counts = counted(train, new)
    for length in (1, 2, 3):
        theirs = CountVectorizer(ngram_range=(length, length), min_df=2).fit(train).transform(new)
        assert columns(counts.whole(length)) == columns(theirs)
    pieces = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2).fit(train)
    assert columns(counts.pieces) == columns(pieces.transform(new))


def test_passages_cover_every_word_and_every_document_has_one():
    documents = ["", "auword", *texts(20, longest=400)]
    counts = counted(documents)
    matrix, bounds = VIEWS["passages"](counts)
    assert np.diff(bounds).min() == 1 and matrix.sum(1).max() <= 2 * PASSAGE
    assert ((np.add.reduceat(matrix.toarray(), bounds[:-1]) > 0) == (counts.terms(2).toarray() > 0)).all()


def test_closed_form_scores_equal_those_of_refitting_without_each_part():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(80, 12)).astype(np.float32) / 3
    case = problem((matrix[:, :3] + rng.normal(size=(80, 3)) / 4).argmax(1)[:, None] == np.arange(3))

    def refitted(features, targets, penalty, **options):
        scores = np.zeros(targets.shape)
        for part in range(20):
            rows = case.parts == part
            scores[rows] = Ridge(penalty, **options).fit(features[~rows], targets[~rows]).predict(features[rows])
        return scores

    scores = solvers.dense_ridge(case, matrix)[2]
    assert any(np.allclose(scores, refitted(matrix, case.targets * 1.0, one), atol=1e-3) for one in (0.3, 1.5, 8))
    scores, mean = solvers.kernel_ridge(case, "", sparse.csr_array(matrix)).scores, case.targets.mean(0)
    padded = np.column_stack([matrix, np.ones(80)])
    expected = (mean + refitted(padded, case.targets - mean, one, fit_intercept=False) for one in (0.3, 1.5))
    assert any(np.allclose(scores, one, atol=1e-3) for one in expected)


@pytest.mark.parametrize("name", EXPERTS)
def test_a_held_out_score_does_not_depend_on_the_documents_own_label(name):
    counts, targets = counted(texts(100)), np.random.default_rng(0).random((100, 3)) < 0.4
    targets[0] = False
    changed = targets.copy()
    changed[0] = ~changed[0]
    before, after = (EXPERTS[name](problem(one, multilabel=True), counts) for one in (targets, changed))
    assert not np.allclose(before.scores, after.scores, atol=0.02)
    np.testing.assert_allclose(before.scores[0], after.scores[0], atol=0.005)  # ridge centres by all labels
    restored = experts_in(state_of({name: before.expert}))[name]
    features = VIEWS[restored.view](counts)
    np.testing.assert_allclose(restored.scores(features), before.expert.scores(features), atol=1e-5)


def test_the_passage_expert_finds_the_clause_from_the_documents_labels_alone():
    rng, documents, places = random.Random(0), [], []
    for number in range(80):
        words = rng.choices(WORDS, k=600)
        places.append(rng.randrange(590))
        if number % 2:
            words[places[-1] : places[-1] + 3] = rng.sample(["early", "notice", "terminate", "cause"], 3)
        documents.append(" ".join(words))
    case, counts = problem(np.arange(80)[:, None] % 2 == np.arange(2)), counted(documents)
    expert, scores = passages.learn(case, counts)
    assert ((scores[:, 1] > np.median(scores[:, 1])) == case.targets[:, 1]).all()
    starts = expert.row_scores(VIEWS["passages"](counts))[:, 1].reshape(80, -1).argmax(1) * PASSAGE // 2
    assert all(
        start <= place + 2 < start + PASSAGE + 2 for start, place in zip(starts[1::2], places[1::2], strict=True)
    )


def test_a_large_corpus_is_learnt_from_a_share_of_each_labels_other_documents(monkeypatch):
    monkeypatch.setattr("longdoc.auto.experts.tfidf._MOST_FOR_KERNEL", 10)
    monkeypatch.setattr(solvers, "_NEGATIVES", 20)
    targets = one_hot(400, 20)
    documents = [f"{text} clue{row.argmax()}" for text, row in zip(texts(400, longest=20), targets, strict=True)]
    scores = EXPERTS["words"](problem(targets), counted(documents)).scores
    assert (scores.argmax(1) == targets.argmax(1)).mean() > 0.97


def test_an_expert_gives_up_when_its_deadline_has_passed():
    with pytest.raises(OutOfTime):
        EXPERTS["phrases"](problem(one_hot(40, 3), deadline=0), counted(texts(40)))


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_blend_recovers_the_true_logits_and_drops_noise(multilabel):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(6000, 4, 3)).astype(np.float32) * [1, 10, 1]
    logits = 1.5 * scores[..., 0] + 0.05 * scores[..., 1] + [0, -1, 0.5, 0]
    chances = special.expit(logits) if multilabel else special.softmax(logits, axis=1)
    targets = rng.random(logits.shape) < chances if multilabel else rng.multinomial(1, chances) > 0
    weights = blend(scores, targets, multilabel, np.zeros(3), 2.0, stacked=False)
    np.testing.assert_allclose(weights.by_class, np.tile([1.5, 0.05, 0], (4, 1)), rtol=0.15)
    found = weights.logits(scores)
    assert np.abs((special.expit(found) if multilabel else special.softmax(found, axis=1)) - chances).mean() < 0.015


def test_the_estimate_is_not_flattered_by_the_choice_among_many_experts():
    flattery = []
    for seed in range(6):
        rng, case = np.random.default_rng(seed), problem(one_hot(80, 2, seed))
        stack = Stack.of(case, None).with_tier(Tier({str(n): rng.normal(size=(80, 2)) for n in range(30)}, {}))
        in_sample = f1_score(case.targets, stack.final.calibrator.predict(stack.final.logits), average="macro")
        flattery.append((in_sample, stack.macro_f1))
    in_sample, estimate = np.mean(flattery, axis=0)
    assert in_sample > 0.62 and abs(estimate - 0.5) < 0.06


def test_a_dearer_tier_is_asked_only_about_unsure_documents_and_loses_little_by_that():
    rng, case = np.random.default_rng(0), problem(one_hot(3000, 4))
    cheap, dear = (strength * case.targets + rng.normal(size=(3000, 4)) for strength in (3, 1.5))
    first = Stack.of(case, None).with_tier(Tier({"cheap": cheap}, {}))
    both = first.with_tier(Tier({"dear": dear}, {"earlier": 0.9}))
    best = f1_score(case.targets.argmax(1), (3 * cheap + 1.5 * dear).argmax(1), average="macro")
    assert both.final.sent < 0.4 and both.macro_f1 > max(first.macro_f1, best - 0.006)


def test_folds_keep_groups_and_near_copies_together_and_follow_dates():
    task, bodies = (
        Task(("a", "b")),
        [text + " " + " ".join(map(str, range(40 * n, 40 * n + 40))) for n, text in enumerate(texts(60))],
    )
    grouped = [Document(str(n), bodies[n], ("ab"[n % 2],), group=str(n // 3)) for n in range(60)]
    copies = [Document(f"copy{n}", bodies[n] + " again", ("a",)) for n in range(60)]
    found = Problem.of(TrainingData(task, grouped, copies), 0)
    for numbers in (found.parts, found.folds):
        assert (numbers[:60] == numbers[60:]).all() and (numbers[:60] == numbers[:60:3].repeat(3)).all()
    dated = [Document(str(n), bodies[n], ("ab"[n % 2],), date=f"{1950 + n}-01-01") for n in range(60)]
    folds = Problem.of(TrainingData(task, dated, []), 0).folds.tolist()
    assert folds == sorted(folds) and set(folds) == set(range(5))
