import random
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from longdoc.data.copies import near_copy_sets, seen_in_training, training_signatures
from longdoc.data.corpus import SPLITS, Document, label_matrix
from longdoc.data.loading import DatasetSettings, fold_corpora, load_corpus
from longdoc.data.splits import carve_validation, fold_numbers
from longdoc.errors import LongdocError

THAI = "ศาล พิพากษา จำเลย โจทก์ ภาษี แรงงาน ที่ดิน สัญญา กฎหมาย บริษัท เงิน บ้าน ถนน โรงเรียน ตำรวจ รัฐบาล"
CHINESE = "法院 原告 被告 合同 土地 劳动 公司 政府 学校 警察 银行 市场 价格 工资 证据 法律"
WRITING = {
    "latin": ([f"w{n}" for n in range(3000)], " "),
    "arabic": ([a + b + c for a in "كلمنه" for b in "بتثجح" for c in "درزسش"], " "),
    "hindi": ([a + b + c for a in "कखगचज" for b in "ािीुू" for c in "तदनपब"], " "),
    "chinese": (CHINESE.split(), ""),
    "thai": (THAI.split(), ""),
}


def given(rows: list[Document]):
    return rows


def settings(rows, **changes):
    return {"name": "mine", "_target_": f"{__name__}.given", "rows": rows, "language": "en"} | changes


def prose(rng, count=60, script="latin"):
    vocabulary, space = WRITING[script]
    return space.join(rng.choices(vocabulary, k=count))


def numbered(pairs):
    return [Document(str(n), text, tuple(labels)) for n, (text, labels) in enumerate(pairs)]


def distinct(rng, count, classes="ab"):
    return [(prose(rng, 12), rng.choice(classes)) for _ in range(count)]


def versions(rng, originals=40, script="latin"):
    """Three near-copies in a row of each original, with a random label."""
    texts = [(prose(rng, 60, script), rng.choice("ab")) for _ in range(originals)]
    return numbered((f"{text} ({n}) {prose(rng, 2, script)}", label) for text, label in texts for n in range(3))


def templated(rng, count, by_class):
    forms = {label: prose(rng, 400) for label in "abc"}
    labels = rng.choices("abc", k=count)
    return [(f"{forms[label if by_class else 'a']} {prose(rng, 20)}", label) for label in labels]


@pytest.mark.parametrize("script", WRITING)
def test_near_copies_share_a_split_and_a_fold(script):
    documents = versions(random.Random(0), script=script)
    assert near_copy_sets(documents) == [[n, n + 1, n + 2] for n in range(0, 120, 3)]
    corpus = load_corpus(settings(documents))
    for part in (*(getattr(corpus, split) for split in SPLITS), *carve_validation(documents, 0.25, 0)):
        assert set(Counter(int(document.id) // 3 for document in part).values()) == {3}
    assert all(len(set(three)) == 1 for three in fold_numbers(documents, 5, 0).reshape(-1, 3).tolist())


def test_equivalent_spellings_are_copies():
    texts = ["Café ﬁnal", unicodedata.normalize("NFD", "CAFÉ\nfinal!"), "👍", "👎"]
    assert near_copy_sets(numbered((text, "a") for text in texts)) == [[0, 1], [2], [3]]


@pytest.mark.parametrize("by_class", [False, True])
def test_a_template_joins_no_documents_but_hides_no_near_copy(by_class):
    pairs = templated(random.Random(0), 150, by_class)
    documents = numbered([*pairs, (pairs[7][0] + " signed", pairs[7][1])])
    assert [members for members in near_copy_sets(documents) if len(members) > 1] == [[7, 150]]
    assert len(load_corpus(settings(documents)).test) == 30


@pytest.mark.parametrize("classes", ["ab", "aaaaabbc", "abcdefghij", ["a", "b", "ab", "c", "ac", "bcd", "", "e"]])
@pytest.mark.parametrize("seed", range(3))
def test_added_and_shuffled_rows_leave_most_test_documents_in_test(classes, seed):
    def texts(pairs):
        corpus = load_corpus(settings(numbered(pairs), multilabel=isinstance(classes, list)))
        return [{document.text for document in getattr(corpus, split)} for split in ("validation", "test")]

    rng = random.Random(seed)
    rows = distinct(rng, 500, classes)
    validation, test = texts(rows)
    assert texts(rng.sample(rows, 500)) == [validation, test]
    later_validation, later_test = texts(rng.sample(rows + distinct(rng, 50, classes), 550))
    assert len(test) == 100 and len(test & later_test) >= 90
    assert len(validation & later_validation) >= 40


def test_folds_hold_each_class_evenly():
    documents = numbered(distinct(random.Random(0), 333, "aaaaaaaabbbc"))
    numbers = fold_numbers(documents, 5, 0)
    truth = label_matrix([document.labels for document in documents], "abc")
    assert np.ptp([truth[numbers == fold].sum(0) for fold in range(5)], axis=0).max() <= 1
    assert np.ptp(np.bincount(numbers)) <= 1
    assert (numbers == fold_numbers(documents[::-1], 5, 0)[::-1]).all()
    assert (numbers != fold_numbers(documents, 5, 1)).any()


def test_multilabel_folds_are_more_even_than_random_ones():
    rng, classes = random.Random(0), [str(n) for n in range(60)]
    documents = numbered((prose(rng, 8), [c for c in classes if rng.random() < 0.5 / (1 + int(c))]) for _ in range(900))
    truth, numbers = label_matrix([d.labels for d in documents], classes), fold_numbers(documents, 5, 0)

    def unevenness(numbers):
        return np.ptp([truth[numbers == fold].sum(0) for fold in range(5)], axis=0).mean()

    assert unevenness(numbers) < 0.4 * unevenness(np.arange(900) % 5)
    assert np.ptp(np.bincount(numbers)) <= 18


def test_folds_keep_groups_whole_and_are_fewer_when_the_groups_are():
    documents = [replace(d, group=str(n % 7)) for n, d in enumerate(numbered(distinct(random.Random(0), 70)))]
    numbers = fold_numbers(documents, 3, 0)
    assert (numbers.reshape(10, 7) == numbers[:7]).all() and set(numbers) == {0, 1, 2}
    assert set(fold_numbers(documents, 10, 0)) == set(range(7))
    with pytest.raises(LongdocError, match="70 documents fill only 7"):
        load_corpus(settings(documents, folds=10))


def test_dated_folds_are_blocks_of_time():
    rng = random.Random(0)
    years = rng.sample(range(1950, 2000), 50)
    documents = [replace(d, date=str(year)) for d, year in zip(numbered(distinct(rng, 50)), years, strict=True)]
    assert fold_numbers(documents, 5, 0).tolist() == [(year - 1950) // 10 for year in years]
    assert {d.date for d in carve_validation(documents, 0.1, 0)[1]} == {str(year) for year in range(1995, 2000)}
    lopsided = [replace(d, group="late" if d.date > "1953" else None) for d in documents]
    assert set(fold_numbers(lopsided, 5, 0)) == set(range(5))


def test_cross_validation_tests_every_document_once_and_leaks_none():
    dataset = settings([replace(d, split=SPLITS[int(d.id) % 3]) for d in versions(random.Random(0))], folds=4)
    corpus = load_corpus(dataset)
    assert len(corpus.test) == len(corpus.train) + len(corpus.validation) == 120
    assert "given splits are not used" in corpus.notes[0]
    folds = fold_corpora(corpus, dataset)
    assert sorted(int(document.id) for fold in folds for document in fold.test) == list(range(120))
    for fold in folds:
        originals = [{int(document.id) // 3 for document in getattr(fold, split)} for split in SPLITS]
        assert all(originals) and sum(map(len, originals)) == 40


def test_published_folds_are_used_when_their_number_is_asked_for():
    documents = [replace(d, fold=n // 20) for n, d in enumerate(numbered(distinct(random.Random(0), 60)))]
    assert load_corpus(settings(documents, folds=3)).test == documents
    other = load_corpus(settings(documents, folds=4), train=20, validation=4, test=8)
    assert Counter(document.fold for document in other.test) == dict.fromkeys(range(4), 8)
    assert "3 published folds are not used" in other.notes[-1]


def test_no_test_share_makes_no_test_split_unless_one_is_given():
    documents = numbered(distinct(random.Random(0), 100))
    corpus = load_corpus(settings(documents, test_share=0), test=5)
    assert (len(corpus.train), len(corpus.validation), corpus.test, corpus.notes) == (90, 10, [], [])
    documents[:9] = [replace(document, split="test") for document in documents[:9]]
    assert load_corpus(settings(documents, test_share=0)).test == documents[:9]


def test_a_test_file_that_repeats_all_of_train_is_refused_with_the_cause():
    documents = numbered(distinct(random.Random(0), 20))
    both = [replace(d, id=split + d.id, split=split) for split in ("train", "test") for d in documents]
    with pytest.raises(LongdocError, match="left out of train because validation or test has a copy"):
        load_corpus(settings(both))


def test_signatures_tell_seen_documents_from_new_ones():
    rng = random.Random(0)
    plain, forms = versions(rng), templated(rng, 61, by_class=False)
    trained = training_signatures(plain[:60:3] + numbered(forms[:60]))
    assert trained.shape == (80, 136) and trained.dtype == np.uint8
    texts = [document.text for document in plain] + [forms[0][0].upper(), forms[60][0], ""]
    assert seen_in_training(texts, trained).tolist() == [True] * 60 + [False] * 60 + [True, False, False]
    assert seen_in_training([], trained).tolist() == []


def test_signatures_stay_as_model_folders_keep_them():
    [signature] = training_signatures([Document("", "The court dismissed the appeal, with costs.")])
    assert signature[:16].tobytes().hex() == "c55bf9543c877763a74f60a3abc51c9e"


@pytest.mark.parametrize(
    ("target", "benchmark"),
    [("longdoc.data.corpora.ecthr.violations", True), ("longdoc.data.corpora.files.load", False), ("mine.load", False)],
)
def test_only_built_in_corpora_are_benchmarks_unless_it_is_set(target, benchmark):
    assert DatasetSettings.of({"name": "", "_target_": target, "benchmark": None}).benchmark is benchmark
    assert DatasetSettings.of({"name": "", "_target_": target, "benchmark": not benchmark}).benchmark is not benchmark


def test_benchmark_splits_never_change():
    corpus = load_corpus(settings(numbered((f"text {n}", "abc"[n % 3]) for n in range(60)), benchmark=True), test=6)
    assert [int(document.id) for document in corpus.validation + corpus.test] == [
        0,
        10,
        15,
        23,
        46,
        59,
        5,
        27,
        28,
        36,
        50,
        55,
    ]
