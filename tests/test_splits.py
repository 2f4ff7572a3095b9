import random
from collections import Counter
from dataclasses import replace

import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from longdoc.data.copies import connected, text_keys
from longdoc.data.corpus import SPLITS, Document
from longdoc.data.splits import split_documents, subset


def documents_of(labels, **fields):
    return [
        Document(str(n), f"text {n}", label if isinstance(label, tuple) else (label,), **fields)
        for n, label in enumerate(labels)
    ]


def split(documents, seed=0, benchmark=False):
    return split_documents(documents, validation_share=0.1, test_share=0.2, seed=seed, benchmark=benchmark)


def counts(documents):
    return Counter(label for document in documents for label in document.labels)


def multilabel(rng, size):
    rates = {"a": 0.5, "b": 0.3, "c": 0.1, "d": 0.03}
    return documents_of([tuple(label for label, rate in rates.items() if rng.random() < rate) for _ in range(size)])


@pytest.mark.parametrize("seed", range(10))
def test_splits_partition_the_documents_and_keep_each_class_in_proportion(seed):
    rng = random.Random(seed)
    documents = documents_of(rng.choices("abcde", weights=[20, 10, 5, 2, 1], k=rng.randint(300, 900)))
    splits, notes = split(documents, seed)
    assert sorted(d.id for found in splits.values() for d in found) == sorted(d.id for d in documents)
    assert notes == []
    for name, share in (("validation", 0.1), ("test", 0.2)):
        assert len(splits[name]) == round(share * len(documents))
        for label, total in counts(documents).items():
            assert counts(splits[name])[label] == pytest.approx(share * total, abs=2.5)


@pytest.mark.parametrize("seed", range(10))
def test_multilabel_splits_and_subsets_keep_each_label_in_proportion(seed):
    documents = multilabel(random.Random(seed), 1000)
    for drawn in (split(documents, seed)[0]["test"], subset(documents, 200, seed=seed)):
        assert len(drawn) == 200
        for label, total in counts(documents).items():
            assert counts(drawn)[label] == pytest.approx(0.2 * total, abs=3)


def test_the_seed_alone_decides():
    documents = documents_of("ab" * 50)
    first = split(documents, seed=1)
    random.seed(99)
    assert split(documents, seed=1) == first != split(documents, seed=2)


@pytest.mark.parametrize("labels", ["ab" * 6, "abc" * 4, "a" * 9 + "bbb"])
@pytest.mark.parametrize("seed", range(5))
def test_a_dozen_documents_give_every_split_every_class(labels, seed):
    splits, _ = split(documents_of(labels), seed)
    assert all(set(counts(found)) == set(labels) for found in splits.values())


@pytest.mark.parametrize("seed", range(20))
def test_copies_and_groups_never_span_splits(seed):
    rng = random.Random(seed)
    documents = [
        Document(
            str(n),
            rng.choice(["Case {}", " CASE\n{} ", "case  {}"]).format(rng.randrange(300)),
            (rng.choice("ab"),),
            group=str(rng.randrange(40)) if rng.random() < 0.5 else None,
        )
        for n in range(150)
    ]
    splits, notes = split(documents, seed)
    assert all(splits.values()) and notes == []
    for key in (lambda d: d.text.split()[-1], lambda d: d.group or f"alone {d.id}"):
        keys = [set(map(key, found)) for found in splits.values()]
        assert sum(map(len, keys)) == len(set.union(*keys))


def test_one_huge_group_stays_in_train():
    documents = [replace(d, group="huge" if n < 70 else None) for n, d in enumerate(documents_of("ab" * 50))]
    for seed in range(5):
        assert sum(d.group == "huge" for d in split(documents, seed)[0]["train"]) == 70


def test_texts_that_share_a_long_opening_are_told_apart():
    opening = "word " * 500
    texts = [opening + "one", opening + "two", opening.upper().replace(" ", "\r\n") + "ONE "]
    one, two, copy = text_keys([Document("", text) for text in texts])
    assert one == copy != two


def test_connected_agrees_with_scipy():
    rng = random.Random(0)
    links = [(rng.randrange(200), rng.randrange(200)) for _ in range(120)]
    count, component = connected_components(coo_matrix(([1] * 120, tuple(zip(*links, strict=True))), shape=(200, 200)))
    units = connected(200, links)
    assert len(units) == count
    assert all(len(set(component[unit])) == 1 for unit in units)


def test_the_newest_documents_are_test_and_the_undated_are_train():
    years = random.Random(0).sample(range(1950, 2000), 50)
    documents = [replace(d, date=f"{year}-01-01") for d, year in zip(documents_of("ab" * 25), years, strict=True)]
    splits, notes = split([*documents, Document("undated", "no date", ("a",))])
    assert sorted(int(d.date[:4]) for d in splits["test"]) == list(range(1990, 2000))
    assert sorted(int(d.date[:4]) for d in splits["validation"]) == list(range(1985, 1990))
    assert "no date: 1" in notes[0]


def test_given_splits_lose_their_overlap_except_in_a_benchmark():
    documents = [replace(d, split=SPLITS[n % 3]) for n, d in enumerate(documents_of("ab" * 15))]
    documents[2] = replace(documents[2], text="TEXT  0")
    documents[3], documents[4] = (replace(d, group="matter") for d in documents[3:5])
    splits, notes = split(documents)
    assert splits == {"train": documents[6::3], "validation": documents[1::3], "test": documents[2::3]}
    assert len(notes) == 1 and "left out of train" in notes[0] and ": 2 (0, 3)" in notes[0]

    splits, notes = split(documents, benchmark=True)
    assert all(splits[name] == documents[n::3] for n, name in enumerate(SPLITS))
    assert len(notes) == 2
    assert "test with a copy in train: 1" in notes[0]
    assert "validation with a member of their group in train: 1" in notes[1]


def test_a_missing_split_comes_out_of_train_and_an_unplaced_copy_follows_its_original():
    documents = [replace(d, split="test" if n < 10 else "train") for n, d in enumerate(documents_of("ab" * 30))]
    copy = Document("copy", "text 0", ("a",))
    splits, notes = split([*documents, copy])
    assert splits["test"] == [*documents[:10], copy]
    assert (len(splits["train"]), len(splits["validation"])) == (45, 5)
    assert "No validation split" in notes[0] and "no split: 1" in notes[1]


def test_a_train_subset_keeps_every_class_even_past_its_limit():
    documents = documents_of("a" * 500 + "bcd")
    assert counts(subset(documents, 10, seed=0, keep_every_class=True)) == {"a": 7, "b": 1, "c": 1, "d": 1}
    assert len(subset(documents, 2, seed=0, keep_every_class=True)) == 4
    assert len(subset(documents, 2, seed=0)) == 2
