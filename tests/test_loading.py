import subprocess
import sys
from dataclasses import replace

import pytest

from longdoc.data.cleaning import label_key
from longdoc.data.corpus import Document
from longdoc.data.loading import load_corpus
from longdoc.errors import LongdocError

TARGET = f"{__name__}.given"


def given(rows: list[Document]):
    return rows


def generated(note, split_seed, size: int = 12):
    note(f"Seed {split_seed}.")
    return documents_of("ab" * (size // 2))


def documents_of(labels, text="text", **fields):
    return [
        Document(f"d{n}", f"{text} {n}", label if isinstance(label, tuple) else (label,), **fields)
        for n, label in enumerate(labels)
    ]


def load(rows, limits=None, **settings):
    return load_corpus({"name": "mine", "_target_": TARGET, "rows": rows} | settings, **limits or {})


def everything(corpus):
    return corpus.train + corpus.validation + corpus.test


def test_a_users_loader_gets_its_own_keys_and_the_shared_ones_that_it_takes():
    corpus = load_corpus({"name": "mine", "_target_": f"{__name__}.generated", "size": "20", "split_seed": 7})
    assert (corpus.name, len(everything(corpus)), corpus.notes) == ("mine", 20, ["Seed 7."])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"colour": "red"}, "Unknown option dataset.colour"),
        ({"rows": None}, "dataset.rows is required"),
        ({"rows": 3}, "dataset.rows=3 cannot work"),
        ({"test_share": -0.1}, "dataset.test_share=-0.1 cannot work"),
        ({"folds": 1}, "dataset.folds=1 cannot work"),
        ({"test_share": 0.6, "validation_share": 0.4}, "add up to less than 1"),
        ({"_target_": "no_such_module.load"}, "no_such_module"),
        ({"none_class": True}, "multi-label"),
        ({"limits": {"test": 0}}, "limit of 0 test documents"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(LongdocError, match=message):
        load(**{"rows": documents_of("ab" * 6)} | settings)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no document"),
        (documents_of(" " * 12), "have no label: 12"),
        (documents_of("aA" * 6), "only the class a"),
        (documents_of("aab"), "Too few documents"),
        (documents_of("abcdefghijkl"), "12 documents in 12 classes"),
        (documents_of("ab" * 6, group="one"), "Too few documents"),
        (documents_of("ab" * 6, split="test"), "none is left for train"),
        (documents_of("ab" * 6, split="holdout"), "d0 has the split holdout"),
        (documents_of("a" * 9, split="train") + documents_of("b", split="test"), "train split has only the class a"),
    ],
)
def test_data_that_cannot_train_a_classifier_is_refused(rows, message):
    with pytest.raises(LongdocError, match=message):
        load(rows)


def test_spellings_merge_into_the_commonest():
    corpus = load(documents_of(["tax ", "TAX", *["Tax"] * 4, *["labour"] * 6]))
    assert corpus.task.classes == ("labour", "Tax")
    assert sum(document.labels == ("Tax",) for document in everything(corpus)) == 6
    assert "'tax ' as 'Tax', 'TAX' as 'Tax'" in corpus.notes[0]
    assert label_key(" CAFE\u0301") == label_key("café") != label_key("cafe")


@pytest.mark.parametrize("order", [("1", "5", "10"), ("-2", "-1", "0.25", "0.5"), ("2", "14", "P1-2", "P1-10", "p2")])
def test_classes_are_in_natural_order(order):
    assert load(documents_of(order[::-1] * 4)).task.classes == order


def test_rows_without_text_or_label_and_repeated_ids_are_noted():
    odd = [
        Document("blank", " \n", ("a",)),
        Document("unlabelled", "some text"),
        Document("d0", "again", ("a",)),
        Document("d0#2", "taken \ud800", ("b",)),
    ]
    corpus = load(documents_of("ab" * 6) + odd)
    texts = {document.id: document.text for document in everything(corpus)}
    assert len(texts) == 14
    assert (texts["d0"], texts["d0#2"], texts["d0#3"]) == ("text 0", "taken \ufffd", "again")
    for note, expected in zip(
        corpus.notes, ["no text: 1 (blank)", "no label: 1 (unlabelled)", "once: d0"], strict=True
    ):
        assert expected in note


def test_rare_and_unseen_classes_are_noted():
    rare = load(documents_of([*"ab" * 10, "rare"]))
    assert ("rare",) in [document.labels for document in rare.train]
    assert [": rare." in note for note in rare.notes] == [True, True]
    unseen = load([*documents_of("ab" * 10, split="train"), Document("x", "new", ("unseen",), "test")])
    assert "unseen" in unseen.task.classes
    assert any("unseen. The model cannot learn" in note for note in unseen.notes)


@pytest.mark.parametrize(("listed", "setting"), [(True, False), (False, True)])
def test_multilabel_data_keeps_documents_with_an_empty_list(listed, setting):
    corpus = load(documents_of([("a",), ("b",), ()] * 5, listed=listed), multilabel=setting)
    assert corpus.task.multilabel
    assert sum(document.labels == () for document in everything(corpus)) == 5


@pytest.mark.parametrize(("text", "language"), [("قرار المحكمة في قضية BBC", "ar"), ("Décision", "fr"), ("text", "en")])
def test_language_is_detected_unless_it_is_set(text, language):
    assert load(documents_of("ab" * 6, text)).task.language == language
    assert load(documents_of("ab" * 6, text), language="de").task.language == "de"


def test_limits_take_a_subset_of_each_split_and_say_so():
    rows = documents_of("a" * 197 + "bcd")
    whole, small = load(rows), load(rows, {"train": 10, "validation": 5, "test": 1000})
    assert (len(small.train), len(small.validation), small.test) == (10, 5, whole.test)
    assert set(small.train) < set(whole.train) and set(small.validation) < set(whole.validation)
    assert {document.labels[0] for document in small.train} == set("abcd")
    assert "10 of 140 train" in small.notes[0] and "5 of 20 validation" in small.notes[1]


def test_ids_do_not_change_the_splits():
    rows = documents_of("abc" * 20)
    renamed = [replace(row, id=f"other.csv:{row.id}") for row in rows]
    assert [d.text for d in load(rows).test] == [d.text for d in load(renamed).test]


def test_importing_is_light():
    code = "import sys, longdoc.data.loading; print({'torch', 'sklearn', 'pandas', 'hydra'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
