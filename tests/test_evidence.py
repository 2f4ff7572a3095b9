import random

import numpy as np
import pytest
import tiny
from scipy import sparse

from longdoc import Classifier
from longdoc.data.words import WORDS
from longdoc.inference.evidence import WeightedText
from longdoc.inference.sentences import Passages
from longdoc.models.lexicon import Lexicon

PIECES = [
    "word ",
    "levy ",
    "End. ",
    "\n\n",
    "؟ ",
    "x" * 900,
    "\u00a0",
    "- ",
    "\n-",
    '("',
    "ﷺ",
    "مَحكمة ",
    "法院判决",
    "\u200c",
    "´",
]


def any_text(rng, size=200):
    return "".join(rng.choices(PIECES, [30, 3, 3, *[1] * 12], k=rng.randint(0, size)))


def lexicon(punctuation=True):
    """Levy speaks for the first class, "word levy" more so, and "end" for the second."""
    weight = sparse.csr_array([[0, 0], [1.0, 0], [0, 1.0], [2.0, 0]])
    return Lexicon.of(WORDS, punctuation, {"word": 0, "levy": 1, "end": 2}, np.array([1]), weight, True)


def test_tokens_are_those_of_split_and_point_into_the_given_text():
    rng = random.Random(0)
    for _ in range(60):
        text = any_text(rng)
        tokens = WORDS.tokens(text)
        assert tokens.normalized == [WORDS.normalize(text[a:b]) for a, b in zip(*tokens[1:3], strict=True)]
        plain = text.replace("ﷺ", "").replace("´", "")  # normalising makes several words of these
        assert WORDS.tokens(plain).normalized == WORDS.split(plain, punctuation=True)


@pytest.mark.parametrize("punctuation", [True, False])
def test_passages_of_any_text_are_short_apart_and_in_order(punctuation):
    rng = random.Random(0)
    for size in [3, 30, 900] * 25:
        text = any_text(rng, size)
        words = WeightedText(text, lexicon(punctuation))
        found = list(words.ranked(0))
        assert bool(found) or not WORDS.count(text)
        for start, end, _ in found:
            assert 0 < end - start <= 4000 and len(text[start:end].split()) <= 100 >= WORDS.count(text[start:end])
            assert all(start <= one["start"] < one["end"] <= end for one in words.telling(start, end, 0))
        edges, scores = [edge for one in sorted(found) for edge in one[:2]], [one[2] for one in found]
        assert edges == sorted(edges) and scores == sorted(scores, reverse=True)


def test_a_term_counts_once_in_a_passage_and_a_pair_shades_both_its_words():
    text = "Levy levy levy levy. " + "So it goes on. " * 100 + "The word levy is here. " + "So it goes on. " * 100
    words = WeightedText(text, lexicon())
    (start, end, best), (_, _, second), *_ = words.ranked(0)
    assert (best, second) == pytest.approx((1.5, 0.5))
    assert text[start:end].startswith("So") and text[start:end].endswith("on.")
    assert [(text[one["start"] : one["end"]], one["weight"]) for one in words.telling(start, end, 0)] == [
        ("word", 0.5),
        ("levy", 1.0),
    ]


@pytest.mark.parametrize("method", [["method=linear", "method.ngrams=2"], ["method=auto", "method.tier=sparse"]])
@pytest.mark.parametrize("kind", ["binary", "multilabel"])
def test_each_predicted_label_gets_its_clue_and_a_short_document_a_short_passage(train, method, kind):
    classifier = Classifier.load(train(*method, rows=tiny.rows(kind, count=80)))
    table = list(tiny.rows(kind, count=8, before=36, seed=4))
    for row, true in zip(classifier.predict([one["text"] for one in table], evidence=1), table, strict=True):
        labels = true["label"] if kind == "multilabel" else [true["label"]]
        assert sorted(one["label"] for one in row["evidence"]) == sorted(labels)
        for passage in row["evidence"]:
            strongest = max(passage["telling_words"], key=lambda word: word["weight"])
            assert true["text"][strongest["start"] : strongest["end"]].lower() in tiny.CLUES[passage["label"]].split()
            assert len(passage["text"].split()) < row["words"] / 3


def test_sentences_cover_any_text_and_passages_never_overlap():
    rng = random.Random(0)
    for _ in range(60):
        text = "".join(rng.choices(["word ", "End. ", "\n\n", "؟ ", "x" * 900, "\u00a0"], [30, 3, 1, 1, 1, 1], k=200))
        passages = Passages(text, [(0, len(text))], "en")
        assert "".join("".join(text[slice(*span)].split()) for span in passages.sentences) == "".join(text.split())
        found = sorted(one[:2] for one in passages.ranked(np.array([rng.random() for _ in passages.sentences])))
        assert all(len(text[start:end].split()) < 100 and end - start < 1600 for start, end in found)
        edges = [edge for span in found for edge in span]
        assert edges == sorted(edges)
        assert sum(len("".join(text[start:end].split())) for start, end in found) == len("".join(text.split()))


def test_passages_slide_to_the_best_sentences():
    text = " ".join(f"Sentence {number}{' word' * 23}." for number in range(6))
    first, second, *_ = Passages(text, [(0, len(text))], "en").ranked(np.array([0, 4, 2, -9, 1, 1]))
    assert [(text[start:].split()[1], score) for start, _, score in (first, second)] == [("1", 3), ("4", 1)]
