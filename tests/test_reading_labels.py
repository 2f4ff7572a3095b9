"""The ways in which people and annotation tools keep labels."""

import json
import random

import pytest
from test_readers import as_csv, as_table, read, save  # noqa: F401

from longdoc.data.cleaning import label_key
from longdoc.errors import LongdocError

# ruff: noqa: F811

SETS = [("tax",), ("land",), ("tax", "land"), ("labour",), ("land", "labour"), ("tax", "land", "labour")]
CLASSES = ["tax", "land", "labour"]


def labels(documents):
    return [document.labels for document in documents]


def column(save, cells):
    return save("a.csv", as_csv([["text", "label"], *([f"text {row}", cell] for row, cell in enumerate(cells))]))


def lines(save, records):
    return save("a.jsonl", "\n".join(json.dumps({"text": f"text {row}"} | one) for row, one in enumerate(records)))


@pytest.mark.parametrize("sign", ["|", ",", ", ", ";", " ; ", "#", "،", "\n", " ", "/"])
def test_several_labels_in_a_cell(save, sign):
    path = column(save, map(sign.join, SETS))
    assert labels(read(path, multilabel=True)) == SETS
    if sign not in " /":
        with pytest.raises(LongdocError, match=r"line \d.*multilabel=true"):
            read(path)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(
    "names",
    [["Health, Safety", "Tax"], ["C#", "C", "F#"], ["very good", "good", "very bad"], ["Sci/Tech", "World"]],
)
def test_a_sign_within_a_name_stays(save, names, multilabel):
    assert labels(read(column(save, names), multilabel=multilabel)) == [(name,) for name in names]


@pytest.mark.parametrize("sign", ["|", ";", "#", ",", ", "])
def test_a_name_with_a_comma_stays_whole_among_several_labels(save, sign):
    sets = [("Health, Safety",), ("tax",), ("Health, Safety", "tax"), ("land", "Health, Safety"), ("tax", "land")]
    assert labels(read(column(save, map(sign.join, sets)), multilabel=True)) == sets


def test_a_models_classes_decide_where_a_short_file_cannot(save):
    path = column(save, ["tax, land", "Health, Safety"])
    known = ("tax", "land", "Health, Safety")
    assert labels(read(path, multilabel=True, classes=known)) == [("tax", "land"), ("Health, Safety",)]


@pytest.mark.parametrize("seed", range(10))
def test_random_sets_of_labels_survive_any_sign(save, seed):
    chance = random.Random(seed)
    sets = [tuple(chance.sample([*CLASSES, "01", "P1-1", "civil rights"], chance.randint(1, 3))) for _ in range(30)]
    assert labels(read(column(save, map(chance.choice(["|", ",", "; ", "#"]).join, sets)), multilabel=True)) == sets


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", ""), ("Yes", "No")])
def test_a_column_for_each_label(save, yes, no):
    rows = [["text", *CLASSES], *([str(one), *(yes if name in one else no for name in CLASSES)] for one in [*SETS, ()])]
    documents = read(save("a.csv", as_csv(rows)), label=CLASSES)
    assert labels(documents) == [*SETS, ()]
    assert any(document.listed for document in documents)


def test_columns_that_hold_names_or_hidden_labels(save):
    assert labels(read(save("a.csv", "text,a,b\nx,tax,\ny,tax,land\n"), label=["a", "b"])) == [SETS[0], SETS[2]]
    assert labels(read(save("a.csv", "text,a,b\nx,1,0\ny,-1,-1\nz,,\n"), label=["a", "b"])) == [("a",), None, None]


@pytest.mark.parametrize("cells", [[[1, 0], [0, 1]], [[1.0, 0.0], [0.0, 1.0]], ["[1. 0.]", "[0. 1.]"]])
def test_one_hot_lists_name_classes_by_position(save, cells):
    documents = read(lines(save, [{"label": cell} for cell in cells]))
    assert [(document.labels, document.listed) for document in documents] == [(("0",), False), (("1",), False)]


def test_lists_of_class_numbers_are_not_one_hot(save):
    assert labels(read(lines(save, [{"label": [0, 1]}, {"label": [1]}]))) == [("0", "1"), ("1",)]


@pytest.mark.parametrize("ids", [None, "document", "row"])
def test_a_row_for_each_label(save, ids):
    pairs = [(f"text {number}", label) for number, one in enumerate(SETS) for label in one]
    rows = [[{"document": text, "row": row}.get(ids, ""), text, label] for row, (text, label) in enumerate(pairs)]
    path = save("a.csv", as_csv([["id", "text", "label"], *rows]))
    assert labels(read(path, multilabel=True)) == SETS
    if ids != "row":
        with pytest.raises(LongdocError, match=r"line 5 repeats a text.*multilabel=true"):
            read(path)


def test_whole_numbers_are_one_label_however_they_are_written(save):
    assert labels(read(column(save, ["1.0", "1", "01", "1.10", "-1.0"]))) == [
        ("1",),
        ("1",),
        ("01",),
        ("1.10",),
        ("-1",),
    ]
    assert label_key("1.0") == label_key("1") != label_key("01")


def test_parquet_from_datasets_keeps_its_class_names(tmp_path):
    from datasets import ClassLabel, Dataset, Features, List, Value

    topic = ClassLabel(names=["tax", "land"])
    features = Features({"text": Value("string"), "label": topic, "topics": List(topic)})
    Dataset.from_dict({"text": ["a", "b"], "label": [1, -1], "topics": [[0, 1], [1]]}, features).to_parquet(
        path := tmp_path / "a.parquet"
    )
    assert labels(read(path)) == [("land",), None]
    assert labels(read(path, label="topics")) == [("tax", "land"), ("land",)]


def test_minus_one_is_a_class_in_any_other_table(save):
    assert labels(read(save("a.parquet", as_table("parquet", [["text", "label"], ["a", -1]])))) == [("-1",)]


EXPORTS = {
    "spaCy": lambda text, one: {"text": text, "cats": {name: float(name in one) for name in CLASSES}},
    "Prodigy": lambda text, one: {"text": text, "accept": one, "answer": "accept"},
    "Label Studio": lambda text, one: {
        "data": {"text": text},
        "annotations": [{"result": [{"value": {"choices": one}}]}],
    },
    "Label Studio, short": lambda text, one: {"text": text, "label": {"choices": one} if one[1:] else one[0]},
}


@pytest.mark.parametrize("tool", EXPORTS)
@pytest.mark.parametrize("sets", [SETS, SETS[:2]])
def test_exports_of_annotation_tools(save, tool, sets):
    documents = read(save("a.json", json.dumps([EXPORTS[tool](str(one), one) for one in sets])))
    assert [(document.text, document.labels) for document in documents] == [(str(one), one) for one in sets]
    assert any(document.listed for document in documents) == (sets == SETS)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_task_that_nobody_annotated_has_no_label(save, multilabel):
    tasks = [{"data": {"text": "a"}, "annotations": []}, EXPORTS["Label Studio"]("b", ["tax"])]
    assert labels(read(save("a.json", json.dumps(tasks)), multilabel=multilabel)) == [None, ("tax",)]


def test_rejected_labels_are_not_learnt(save, caplog):
    path = lines(save, [{"label": "tax", "answer": answer} for answer in ("reject", "accept", "ignore")])
    assert [document.text for document in read(path)] == ["text 1"]
    assert "left out 2 rows" in caplog.text
    assert labels(read(path, label="answer")) == [("reject",), ("accept",), ("ignore",)]


def test_dotted_paths(save):
    path = lines(save, [{"case": {"facts": [{"words": "a"}, {"words": "b"}], "topics": ["tax", "land"]}}])
    [document] = read(path, text="case.facts.words", label="case.topics.1")
    assert (document.text, document.labels) == ("a\n\nb", ("land",))
    with pytest.raises(LongdocError, match=r"'case\.facts\.words', 'case\.topics'"):
        read(path)


@pytest.mark.parametrize("name", ["a.txt", "cases.train"])
def test_fasttext(save, name):
    path = save(name, "__label__tax __label__land one two\n\nthree __label__tax\n")
    assert [(one.text, one.labels) for one in read(path)] == [("one two", SETS[2]), ("three", SETS[0])]
    assert [one.text for one in read(path, labelled=False)] == ["one two", "three"]


def test_a_label_pasted_in_another_form_is_the_same_label():
    assert label_key("ＴＡＸ") == label_key("\u200ftax\xa0") == label_key("tax")


def test_of_several_annotations_the_first_counts(save):
    annotations = [{"result": [{"value": {"choices": [name]}}]} for name in ("tax", "land")]
    assert labels(read(save("a.json", json.dumps([{"data": {"text": "a"}, "annotations": annotations}])))) == [SETS[0]]
