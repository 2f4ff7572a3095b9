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
    assert not page.select("script, link, [src]")
    assert page.h2.text == page.select_one(".text").text == page.mark["title"] == markup


def test_the_page_shows_the_figures_and_the_direction(tmp_path):
    page = page_of([prediction("BBC: قررت المحكمة رفض الدعوى"), prediction(read=0.999, prediction=[])], tmp_path)
    assert [text["dir"] for text in page.select(".text")] == ["rtl", "ltr"]
    first, second = page.select("article")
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
