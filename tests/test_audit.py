import json
import random
from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from longdoc.data.audit import audit, format_audit, lengths
from longdoc.data.audit.duplicates import find_duplicates
from longdoc.data.audit.probes import macro_f1, run_probes
from longdoc.data.corpus import Corpus, Document, Task

VOCABULARY = [f"w{n}" for n in range(300)]


def filler(rng, words):
    return " ".join(rng.choices(VOCABULARY, k=words))


def corpus_of(write, labels=(("a",), ("b",)), sizes=(160, 120, 20), seed=0):
    rng = random.Random(seed)
    splits = [
        [Document(f"{split}-{n}", write(rng, found := labels[n % len(labels)]), found) for n in range(size)]
        for split, size in enumerate(sizes)
    ]
    task = Task(tuple(sorted(set().union(*labels))), multilabel=any(len(found) != 1 for found in labels))
    return Corpus("made up", task, *splits)


def clue_at_the_end(rng, labels):
    return f"{filler(rng, rng.randint(30, 60))} {' '.join(labels * 3)}"


def flagged(corpus):
    return {probe.name for probe in run_probes(corpus).shortcuts if probe.flagged}


def count_characters(texts):
    return [len(text) for text in texts]


@pytest.mark.parametrize("labels", [(("a",), ("b",), ("c",)), (("a",), ("b",), ("a", "b"), ())])
def test_the_probes_find_where_the_signal_lies(labels):
    result = audit(corpus_of(clue_at_the_end, labels), None)
    scores = {probe.name: probe.macro_f1 for probe in result.probes.signal}
    assert min(scores["end"], scores["whole text"]) > 0.95
    assert max(scores["start"], scores["middle"]) < 0.65
    assert len(result.findings) == 1 and "better than the start" in result.findings[0]


def test_a_leading_number_is_flagged_until_it_is_dropped():
    def numbered(rng, labels):
        return f"{rng.randint(4, 7) if labels == ('a',) else 1}. {clue_at_the_end(rng, labels)}"

    result = audit(corpus_of(numbered), None)
    assert "first token alone" in result.findings[0] and "b ('1')" in result.findings[0]
    assert flagged(corpus_of(lambda rng, labels: numbered(rng, labels)[3:])) == set()


def test_length_is_flagged_when_it_gives_the_label_away():
    assert flagged(corpus_of(lambda rng, labels: filler(rng, rng.randint(20, 40) + 30 * ("a" in labels)))) == {"length"}


@pytest.mark.parametrize("seed", range(5))
def test_noise_in_a_small_corpus_is_no_shortcut(seed):
    assert flagged(corpus_of(lambda rng, _: filler(rng, rng.randint(10, 50)), sizes=(30, 10, 5), seed=seed)) == set()


def test_the_probes_never_read_the_test_split():
    corpus = corpus_of(clue_at_the_end)
    assert run_probes(replace(corpus, test=None)) == run_probes(corpus)


@pytest.mark.parametrize("seed", range(5))
def test_macro_f1_agrees_with_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).random((2, 50, 4)) < 0.3
    assert macro_f1(truth, predicted) == pytest.approx(f1_score(truth, predicted, average="macro"))


def test_lengths_fall_in_the_papers_bands_and_truncation_loses_the_rest():
    texts = ["x " * words for words in (511, 512, 4096, 4097)]
    measured = lengths.measure_lengths(texts, count_characters, max_tokens=1024)
    assert list(measured.words.bands.values()) == [0.25, 0.5, 0.25]
    assert (measured.tokens.shortest, measured.tokens.longest) == (1022, 8194)
    assert measured.truncation == lengths.Truncation(1024, 0.5, (7168 + 7170) / 18432, 4)


def test_a_large_corpus_has_a_sample_counted_and_says_so(monkeypatch):
    corpus = corpus_of(clue_at_the_end)
    exact = audit(corpus, count_characters, 100)
    monkeypatch.setattr(lengths, "_SAMPLE_CHARACTERS", 2000)
    sampled = audit(corpus, count_characters, 100)
    assert sampled.lengths.truncation.documents_counted < 20
    assert sampled.lengths.tokens == exact.lengths.tokens
    assert "sample" in format_audit(sampled) and "sample" not in format_audit(exact)


def test_copies_conflicts_and_overlap_are_counted():
    corpus = corpus_of(lambda rng, _: filler(rng, 200))
    corpus.train.append(Document("copy", corpus.train[0].text.upper(), ("b",)))
    corpus.test.append(Document("edited", f"Revised {corpus.train[1].text} again", ("b",)))
    found = find_duplicates(corpus)
    assert (found.copies.documents, found.copies.conflicting_examples) == (1, [["0-0", "copy"]])
    assert not any(found.copies.overlap.values())
    assert (found.near_copies.documents, found.near_copies.conflicting_sets) == (2, 1)
    assert found.near_copies.overlap == {"validation in train": 0, "test in train": 1, "test in validation": 0}
    assert sum("test in train: 1" in line or "0-0, copy" in line for line in audit(corpus, None).findings) == 2


def test_near_copies_agree_with_the_exact_jaccard_index():
    def runs(words):
        return set(zip(words, words[1:], words[2:], strict=False))

    rng = random.Random(0)
    verdicts = []
    for _ in range(80):
        words, rate = filler(rng, 300).split(), rng.choice([0.01, 0.04, 0.15, 0.3])
        edited = ["changed" if rng.random() < rate else word for word in words]
        jaccard = len(runs(words) & runs(edited)) / len(runs(words) | runs(edited))
        pair = [Document("", " ".join(text), ()) for text in (words, edited)]
        if abs(jaccard - 0.6) > 0.12:
            verdicts.append(jaccard > 0.6)
            assert find_duplicates(Corpus("", Task(()), pair, [], [])).near_copies.documents == verdicts[-1]
    assert min(verdicts.count(True), verdicts.count(False)) > 15


def test_a_tiny_unbalanced_corpus_of_odd_texts_is_audited_and_printed():
    labels = (("فن",), *[("a",)] * 10)
    result = audit(corpus_of(lambda rng, _: rng.choice("!؟x"), labels, sizes=(11, 1, 1)), count_characters)
    assert json.loads(json.dumps(asdict(result)))["classes"]["فن"] == {"train": 1, "validation": 1, "test": 1}
    printed = " ".join(format_audit(result).split())
    assert "10 documents of a and 1 of فن" in printed and "scores are rough" in printed
