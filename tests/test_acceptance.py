import json
import random
import zlib
from pathlib import Path

import numpy as np
import pytest
import tiny
from scipy import stats

from longdoc import Classifier, LongdocError, cli
from longdoc.data.corpus import Task
from longdoc.data.words import WORDS
from longdoc.inference.acceptance import RISK, TrackRecord
from longdoc.inference.familiarity import Familiarity
from longdoc.models.calibration import confidence

# The chance of being right, by a confidence that is spread evenly over 0 to 1.
MODELS = {
    "smooth": lambda sure: 1 - 0.5 * (1 - sure) ** 4,
    "wrong labels": lambda sure: 0.985 - 0.5 * (1 - sure) ** 4,
    "just short everywhere": lambda sure: np.full_like(sure, 0.949),
    "overconfident at the top": lambda sure: np.where(sure > 0.9, 0.85, 1 - 0.4 * (1 - sure) ** 2),
}


def record(sure, right):
    return TrackRecord.of(np.asarray(sure, float), np.asarray(right, bool), np.ones(len(right), bool), len(right))


@pytest.mark.parametrize("documents", [100, 500, 3000])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("trials", [40, pytest.param(2000, marks=pytest.mark.slow)])
def test_the_promise_fails_no_more_often_than_its_risk(model, documents, trials):
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 20_001)
    chances, failed, shares = MODELS[model](grid), 0, []
    for _ in range(trials):
        sure = rng.random(documents)
        rule = record(sure, rng.random(documents) < MODELS[model](sure)).acceptance(0.95)
        failed += bool(rule.share) and chances[grid >= rule.cutoff].mean() < 0.95
        shares.append(rule.share)
    print(f"\n{model}, {documents}: fails {failed / trials:.1%}, accepts {np.mean(shares):.0%}")
    assert failed <= stats.binom.ppf(0.99, trials, RISK)
    assert model != "smooth" or documents < 500 or np.mean(shares) > 0.7


def test_45_right_answers_are_the_fewest_that_promise_95_percent():
    assert 0.95**45 < RISK < 0.95**44
    assert record(np.linspace(0.5, 1, 45), [True] * 45).acceptance(0.95).share == 1
    rule = record(np.linspace(0.5, 1, 20), [True] * 20).acceptance(0.95)
    assert rule.share == 0 and 45 <= rule.labels_needed <= 60 and f"about {rule.labels_needed} labelled" in str(rule)


def test_one_confident_mistake_does_not_end_the_search_and_equal_confidences_stay_together():
    assert record(np.linspace(1, 0.5, 1000), np.arange(1000) > 2).acceptance(0.95).share == 1
    rule = record([0.9] * 1000, np.arange(1000) < 800).acceptance(0.95)
    assert rule.share == 0 and rule.labels_needed is None and "more or better labels" in str(rule)


def test_a_multi_label_row_needs_all_its_decisions():
    assert confidence(np.array([[0.9, 0.2]]), np.array([[True, False]]), True) == pytest.approx(0.72)


@pytest.mark.parametrize("documents", [30, 1000])
def test_few_ordinary_documents_are_unfamiliar_and_no_lone_word_is_kept(documents):
    rng, numbers = random.Random(0), np.random.default_rng(0)
    words = [f"w{rank}" for rank in range(3000)]
    texts = [" ".join(rng.choices(words, 1 / np.arange(1, 3001), k=80)) for _ in range(documents + 1000)]
    texts[0] = texts[1] = f"{texts[0]} secret"
    logits, task = numbers.normal(size=(len(texts), 3)), Task(("a", "b", "c"))
    known, _ = Familiarity.learn(texts[:documents], logits[:documents], slice(None), task, WORDS)
    assert known.unfamiliar(texts[documents:], logits[documents:], WORDS).mean() <= 0.05
    assert known.unfamiliar([text[::-1] for text in texts[:9]], logits[:9], WORDS).all()
    assert known.unfamiliar(texts[-1:], np.full((1, 3), -9), WORDS).all() == (documents == 1000)
    assert zlib.crc32(b"w0") in known.words and zlib.crc32(b"secret") not in known.words


def test_a_score_is_judged_beside_those_of_documents_as_long():
    sizes, task = np.tile([10, 30, 100, 300, 1000], 100), Task(("a", "b", "c"))
    logits = np.log(sizes)[:, None] + np.random.default_rng(0).normal(0, 0.1, (len(sizes), 3))
    known, _ = Familiarity.learn(
        [f"{'levy ' * size}{n}" for n, size in enumerate(sizes)], logits, slice(None), task, WORDS
    )
    texts = ["levy " * 10, "levy " * 1000]
    assert known.unfamiliar(texts, np.full((2, 3), np.log(30)), WORDS).tolist() == [False, True]


@pytest.mark.parametrize("kind", ["multiclass", "multilabel"])
@pytest.mark.parametrize("method", [["method=linear"], ["method=auto", "method.tier=sparse"]])
def test_rows_are_accepted_unless_foreign_or_empty(train, method, kind):
    classifier = Classifier.load(train(*method, rows=tiny.rows(kind, count=240)))
    table = list(tiny.rows(kind, count=24, seed=5))
    rows = classifier.predict(
        [*(row["text"] for row in table), "قررت المحكمة رفض الدعوى", "Ã¢â‚¬ xq", ""], accuracy=0.8
    )
    accepted = [(row, true) for row, true in zip(rows, table, strict=False) if row["accepted"]]
    assert len(accepted) >= 12 and all(sorted(row["prediction"]) == sorted(true["label"]) for row, true in accepted)
    assert [(row.get("unfamiliar"), row["accepted"]) for row in rows[-3:]] == [(True, False)] * 2 + [(None, False)]
    assert not any(row["accepted"] for row in classifier.predict([table[0]["text"]], accuracy=0.999))
    assert classifier.acceptance(0.999).labels_needed > 2300


def test_what_cannot_be_promised_is_refused(train):
    folder = train("method=linear", rows=tiny.rows("multilabel", count=80))
    for accuracy in (98, 1.0, 0.0, float("nan"), "0.9", True):
        with pytest.raises(LongdocError, match=r"such as 0\.98"):
            Classifier.load(folder).predict(["levy"], accuracy=accuracy)
    with pytest.raises(LongdocError, match="Leave out the threshold"):
        Classifier.load(folder, threshold=0.3).predict(["levy"], accuracy=0.9)
    old = Classifier.load(Path(__file__).parent / "stored" / "format1" / "linear")
    assert "unfamiliar" not in old.predict(["levy"])[0]
    with pytest.raises(LongdocError, match="Train it again"):
        old.predict(["levy"], accuracy=0.9)


def test_many_unfamiliar_documents_get_a_closing_warning(train, tmp_path, capsys):
    folder = train("method=linear")
    for table, warned in (([{"text": "قررت المحكمة رفض الدعوى"}] * 5, True), (tiny.rows(count=20, seed=3), False)):
        capsys.readouterr()
        cli.main(["predict", str(folder), str(tiny.write_rows(tmp_path / "new.jsonl", table))])
        printed = capsys.readouterr()
        assert ("unlike the training documents" in printed.err) == warned
        assert json.loads(printed.out.splitlines()[0])["unfamiliar"] == warned
