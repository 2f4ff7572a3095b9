import csv
import io
import json
import random
import sys
import tracemalloc

import pytest
from bs4 import BeautifulSoup

from longdoc.errors import LongdocError
from longdoc.results.predictions import write_predictions
from longdoc.results.spreadsheet import as_text

CLASSES = ["=tax", "عمل"]
SUFFIXES = [".jsonl", ".csv", ".html"]


def prediction(text="Some words", spans=(), **changes):
    row = {"id": "a", "prediction": "عمل", "probabilities": {"=tax": 0.25, "عمل": 0.75}, "words": 2, "read": 0.5}
    evidence = [
        {"start": start, "end": end, "text": text[start:end], "score": 0.5, "label": label}
        for start, end, label in spans
    ]
    return row | ({"evidence": evidence} if spans else {}) | changes, text


def page_of(rows, tmp_path):
    write_predictions(rows, tmp_path / "out.html", CLASSES)
    return BeautifulSoup((tmp_path / "out.html").read_text("utf-8"), "html.parser", preserve_whitespace_tags={"div"})


def table_of(rows, tmp_path):
    write_predictions(rows, tmp_path / "out.csv", CLASSES)
    content = (tmp_path / "out.csv").read_bytes().decode()
    assert content.startswith("\ufeff")
    return list(csv.reader(io.StringIO(content[1:])))


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "  =1"])
def test_formulas_become_text(cell):
    assert as_text(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", "tax", "a=b", "01", "عمل"])
def test_other_cells_stay_as_they_are(cell):
    assert as_text(cell) == cell


def test_json_lines_are_exact(tmp_path):
    rows = [prediction(id="=a"), prediction("one\u2028two\n😀", [(0, 9, "عمل")])]
    write_predictions(iter(rows), tmp_path / "out.JSONL", CLASSES)
    lines = (tmp_path / "out.JSONL").read_text("utf-8").splitlines()
    assert list(map(json.loads, lines)) == [row for row, _ in rows]
    assert "عمل" in lines[0]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_standard_output_is_exact_in_any_locale(monkeypatch, encoding):
    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output, encoding, write_through=True))
    write_predictions([prediction()], None, CLASSES)
    assert json.loads(output.getvalue()) == prediction()[0]


def test_csv_keeps_text_as_text(tmp_path):
    rows = [
        prediction("=A1, and more", [(0, 3, "=tax")], id="@me", label=["=tax"], prediction=CLASSES),
        prediction(label=[], prediction=[], evidence=[]),
    ]
    assert table_of(rows, tmp_path) == [
        ["id", "label", "prediction", "probability: =tax", "probability: عمل", "words", "read", "evidence"],
        ["'@me", "'=tax", "'=tax|عمل", "0.25", "0.75", "2", "0.5", "[=tax, 0-3, score 0.5] =A1"],
        ["a", "", "", "0.25", "0.75", "2", "0.5", ""],
    ]


def test_csv_evidence_fits_a_spreadsheet_cell(tmp_path):
    cell = table_of([prediction("a" * 40_000, [(0, 40_000, "عمل")])], tmp_path)[1][-1]
    assert len(cell) <= 32_767
    assert cell.endswith("[cut to fit the cell]")


def test_no_documents(tmp_path):
    assert len(table_of([], tmp_path)) == 1
    assert "no documents" in page_of([], tmp_path).text


def test_the_page_escapes_all_that_comes_from_the_user(tmp_path):
    markup = '"><script>alert(1)</script>'
    row = prediction(markup, [(0, 10, markup)], id=markup, label=markup, prediction=markup, probabilities={markup: 1})
    page = page_of([row], tmp_path)
    assert not page.select("script, link[rel!=icon], [src]")
    assert page.h2.text == page.select_one(".text").text == page.mark["title"] == markup


def test_the_page_shows_the_figures_and_the_direction(tmp_path):
    page = page_of([prediction("BBC: قررت المحكمة رفض الدعوى"), prediction(read=0.999, prediction=[])], tmp_path)
    assert [text["dir"] for text in page.select(".text")] == ["ltr", "rtl"]  # the less sure first
    second, first = page.select("article")
    assert [row.text for row in first.select("tr")] == ["عمل75.0%", "=tax25.0%"]
    assert "read 50%" in first.text
    assert "read 99%" in second.text
    assert "no label" in second.text


@pytest.mark.parametrize("seed", range(10))
def test_the_page_holds_the_whole_text_and_marks_each_passage_once(tmp_path, seed):
    chance = random.Random(seed)
    text = "".join(chance.choices("ab <>&\n😀ن", k=60))
    edges = sorted(chance.sample(range(61), 6))
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    evidence = [(*span, label) for span in spans for label in chance.sample(CLASSES, chance.randint(1, 2))]
    chance.shuffle(evidence)
    page = page_of([prediction(text, evidence)], tmp_path)
    assert page.select_one(".text").text == text
    assert [mark.text for mark in page.select("mark")] == [text[start:end] for start, end in spans]
    assert {link["href"] for link in page.select("a")} == {f"#{mark['id']}" for mark in page.select("mark")}


def test_the_page_counts_and_puts_wrong_and_doubtful_rows_first(tmp_path):
    rows = [
        prediction(id="fine", label="عمل", accepted=True, unfamiliar=False),
        prediction(id="to check", accepted=False, unfamiliar=False),
        prediction(id="strange", accepted=False, unfamiliar=True),
        ({"id": "empty", "prediction": None, "problem": "It is empty.", "accepted": False}, ""),
        prediction(id="wrong", label="=tax", accepted=True, unfamiliar=False),
    ]
    page = page_of(rows, tmp_path)
    assert [one.text for one in page.select("article h2")] == ["wrong", "empty", "strange", "to check", "fine"]
    tiles = {card.p.text: card.select_one(".large").text for card in page.select(".card")}
    assert tiles == {"Wrong": "1", "Accepted": "2", "Unfamiliar": "1", "Unreadable": "1"}
    assert page.h1.text == "5 documents, and 4 to look at first"


def test_the_page_folds_far_text_and_shades_words_of_overlapping_passages(tmp_path):
    row, text = prediction("so " * 400 + "levy on the farm " + "so " * 400, [(1200, 1211, "=tax"), (1205, 1216, "عمل")])
    for passage, start in zip(row["evidence"], (1200, 1212), strict=True):
        passage["telling_words"] = [{"start": start, "end": start + 4, "weight": 1.0}]
    page = page_of([(row, text)], tmp_path)
    assert page.select_one(".text").text == text
    assert [one.text for one in page.select("mark b")] == ["levy", "farm"]
    assert [len(one.text) > 1000 for one in page.select(".text details")] == [True, True]


def test_a_large_page_keeps_every_row_and_bounds_its_text(tmp_path, monkeypatch):
    monkeypatch.setattr("longdoc.results.pages.predictions._MOST_CHARACTERS", 30_000)
    page = page_of([prediction("so " * 1000, [(0, 2, "عمل")])] * 401, tmp_path)
    assert [len(group.select("article")) for group in page.select("details.more")] == [200, 1]
    assert [len(one.text) == 3000 for one in page.select(".text")] == [True] * 10 + [False] * 391
    assert len(page.select("mark")) == 401 and "the last 391 documents" in page.text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_midway_keeps_the_earlier_file(tmp_path, suffix):
    def failing():
        yield prediction()
        raise LongdocError("a bad row")

    earlier = tmp_path / f"earlier{suffix}"
    earlier.write_text("earlier")
    for output in (earlier, tmp_path / f"new{suffix}"):
        with pytest.raises(LongdocError, match="a bad row"):
            write_predictions(failing(), output, CLASSES)
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("name", ["out.xlsx", "out", "folder.csv", "file/out.csv"])
def test_an_impossible_output_is_refused_before_any_prediction(tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    rows = iter([prediction()])
    with pytest.raises(LongdocError, match=name):
        write_predictions(rows, tmp_path / name, CLASSES)
    assert len(list(rows)) == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_documents_are_not_held_in_memory(tmp_path, suffix):
    rows = (prediction(f"{number}" + "a" * 100_000, [(0, 5, "عمل")]) for number in range(60))
    tracemalloc.start()
    write_predictions(rows, tmp_path / f"out{suffix}", CLASSES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert next(rows, None) is None and peak < 30 * 100_000
