import numpy as np
import pytest
import tiny
from bs4 import BeautifulSoup
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import f1_score

from longdoc import cli
from longdoc.data.corpus import Task
from longdoc.results.pages.model import _chart, _outlook
from longdoc.training.insights import learning_curve

MARKUP = "<script>x</script>"


def page_of(run):
    return BeautifulSoup((run / "model.html").read_text("utf-8"), "html.parser")


def test_train_ends_with_a_page_that_quotes_no_document(tmp_path, capsys):
    table = [row | {"label": row["label"].replace("tax", MARKUP)} for row in tiny.rows(count=90)]
    table[1] |= {"id": MARKUP, "label": "land", "text": f"{table[1]['text']} Zanzibar Zanzibar."}
    data, run = tiny.write_rows(tmp_path / "cases.jsonl", table), tmp_path / "run"
    cli.main(["train", str(data), "--output", str(run), "method.tier=sparse", "wandb.mode=disabled"])
    assert str(run / "model.html") in capsys.readouterr().out
    page, result = page_of(run), tiny.result_of(run)
    assert all(f"{value:.0%}" in page.h1.text for value in result["estimate"].values())
    assert page.title.text == "longdoc model: cases.jsonl" and len(page.select("svg")) == 3
    assert not page.select("script") and "zanzibar" not in str(page).lower() and str(tmp_path) not in str(page)
    words = {row.th.text: row.select_one(".chip").text for row in page.select(".by-class tbody tr")}
    assert words[MARKUP].split()[0] in tiny.CLUES["tax"] and words["land"].split()[0] in tiny.CLUES["land"]
    assert [cell.text.strip() for cell in page.select(".doubtful tbody td")] == [MARKUP, "land", "labour"]
    cells = [[int(cell.text or 0) for cell in row.select("td")] for row in page.select(".confusion tbody tr")]
    assert cells == result["confusion"]


@pytest.mark.parametrize(
    ("kind", "count", "overrides"),
    [
        ("multilabel", 60, ["dataset.test_share=0"]),
        ("binary", 8, ["method=linear", "dataset.test_share=0"]),
        ("binary", 30, ["method=auto", "method.tier=sparse", "dataset.folds=2"]),
    ],
)
def test_other_models_get_a_page_too(train, kind, count, overrides):
    page = page_of(train(*overrides, rows=tiny.rows(kind, count=count)))
    assert f"{count} labelled documents" in page.text and "nan" not in page.text.split()
    assert bool(page.select(".confusion")) == (kind != "multilabel")
    assert page.select_one(".by-class .chip").text.split()[0] in " ".join(tiny.CLUES.values())


def test_the_learning_curve_is_that_of_kernel_ridge():
    rng = np.random.default_rng(0)
    labels, folds = rng.integers(3, size=128), np.arange(128) % 4
    vectors, targets = np.eye(3, 20)[labels] + rng.normal(0, 0.6, (128, 20)), np.eye(3, dtype=bool)[labels]
    curve, predicted = learning_curve(vectors @ vectors.T, targets, folds, Task(("a", "b", "c"))), labels.copy()
    for train in (folds != fold for fold in range(4)):
        shares = targets[train].mean(0)
        ridge = KernelRidge(alpha=0.5).fit(vectors[train], targets[train] - shares)
        predicted[~train] = (ridge.predict(vectors[~train]) + shares / 2).argmax(1)
    assert [size for size, _ in curve] == [12, 24, 48, 96]
    assert curve[-1][1] == pytest.approx(f1_score(labels, predicted, average="macro"))
    assert [_outlook([(50, 0.7), (100, last)], 130)[0] for last in (0.75, 0.71, 0.7)] == ["Yes", "A little", "Not much"]


def test_a_chart_holds_all_its_points():
    for values in np.sort(np.random.default_rng(0).integers(101, size=(300, 2)) / 100):
        heights = [top for _, top in _chart(list(enumerate(values)), [0, 1]).points]
        assert min(heights) > -1e-6 and max(heights) < 1 + 1e-6


def test_a_corpus_too_small_for_a_learning_curve_still_gets_its_page(train):
    for count in (9, 14, 20, 26):
        run = train("method=auto", "method.tier=sparse", "dataset.test_share=0", rows=tiny.rows(count=count))
        assert (run / "model.html").stat().st_size and tiny.result_of(run)["estimate"]
