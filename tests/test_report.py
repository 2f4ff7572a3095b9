import csv
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from longdoc.errors import LongdocError
from longdoc.results.report import build_report, write_report
from longdoc.results.report.plots import cost_plot

CLASSES = ["tax", "labour", "housing"]
ARABIC = "قانون العمل"
MARKUP = "<img src=x onerror=\"document.title='run'\"></td><script>document.title='run'</script>"
GPU = {"device": "A100", "devices": 1, "threads": 2, "precision": "bf16-mixed"}


def metrics(score):
    return {"accuracy": score, "macro_f1": score, "micro_f1": score}


def write_run(root, method, seed=1, *, accuracy=0.8, validation=None, classes=CLASSES, documents=200, **changes):
    """A finished run folder. Runs of equal accuracy and seed make the same predictions."""
    shared = np.random.default_rng(0)
    truth, words = shared.integers(len(classes), size=documents), shared.integers(50, 5000, size=documents)
    wrong = (truth + shared.integers(1, len(classes), documents)) % len(classes)
    hardness = shared.random(documents) + np.random.default_rng(seed).normal(0, 0.002, documents)
    predicted = np.where(hardness < accuracy, truth, wrong)
    rows = [
        {"id": f"case\u2028{index}", "label": classes[label], "prediction": classes[guess], "words": int(length)}
        for index, (label, guess, length) in enumerate(zip(truth, predicted, words, strict=True))
    ]
    result = {
        "format": 1,
        "method": method,
        "fusion": None,
        "dataset": "cases",
        "encoder": "minilm",
        "scale": "small",
        "seed": seed,
        "validation": metrics(accuracy if validation is None else validation),
        "test": metrics(f1_score(truth, predicted, average="macro")),
        "majority": metrics(0.17),
        "task": {"classes": classes, "multilabel": False, "none_class": False, "language": "en"},
        "cost": {"train_seconds": 100, "train_tokens": 1000, "predict_seconds": 5, "peak_memory_mb": 900},
        "data": {
            "fingerprints": fingerprints(),
            "documents": {"train": 800, "validation": 100, "test": documents},
            "notes": [],
            "cut_documents": 0,
            "unread_share": 0,
        },
        "settings": {"method": {"name": method}, "train": {"lr": 1e-4}, "scale": {"max_words": 2000}, "seed": seed},
        "hardware": {"device": "AMD EPYC", "devices": 1, "threads": 2, "precision": "32"},
        "versions": {"longdoc": "0.1.0"},
        "warnings": [],
    }
    for key, value in changes.items():
        result[key] = result[key] | value if isinstance(value, dict) else value
    folder = root / f"run{len(list(root.glob('run*'))):02}"
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text("")
    (folder / "result.json").write_text(json.dumps(result))
    write_rows(folder, rows)
    return folder


def write_seeds(root, method, **options):
    return [write_run(root, method, seed, **options) for seed in (1, 2, 3)]


def fingerprints(**changes):
    return {"train": "aaaa", "validation": "bbbb", "test": "cccc"} | changes


def write_rows(folder, rows):
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (folder / "predictions.jsonl").write_text(lines, encoding="utf-8")


def read_rows(folder):
    return [json.loads(line) for line in (folder / "predictions.jsonl").read_bytes().splitlines()]


def compared(root, **options):
    (comparison,) = build_report([root], **options).comparisons
    return comparison


def report_text(root):
    return " ".join(write_report([root], root / "out").split())


def read_csv(root):
    with (root / "out/report.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_model_to_ship_is_the_cheapest_that_is_not_shown_to_be_worse(tmp_path):
    for method, accuracy, seconds in (("robert", 0.8, 480), ("linear", 0.79, 1), ("truncation", 0.5, 0.5)):
        cost = {"train_seconds": 9, "train_tokens": 0, "predict_seconds": seconds, "peak_memory_mb": 9}
        write_run(tmp_path, method, accuracy=accuracy, cost=cost, dataset="files", files=["rulings.csv"])
    text = report_text(tmp_path)
    assert "Ship linear:" in text and "robert is best on validation" in text
    assert "1 s, where robert takes 8.0 min" in text
    assert text.startswith("rulings.csv at scale small") and "Encoder: minilm." in text


def test_the_headline_warns_when_the_model_to_ship_scores_clearly_less(tmp_path):
    for seed, accuracy in enumerate((0.7, 0.8, 0.9)):  # so far apart that nothing is shown to be worse
        write_run(tmp_path, "robert", seed, accuracy=accuracy)
    write_run(tmp_path, "linear", accuracy=0.7, cost={"predict_seconds": 1})
    assert "Ship robert, which scores" in report_text(tmp_path)
    write_run(tmp_path, "tobert", accuracy=0.85, validation=0.5, cost={"predict_seconds": 2})
    text = report_text(tmp_path)
    assert "Ship tobert, which scores" in text and "or linear if speed matters most" in text


def test_the_report_names_the_folder_of_the_best_seed_that_kept_its_model(tmp_path):
    folders = [write_run(tmp_path, "robert", seed, accuracy=0.8, validation=0.7 + seed / 10) for seed in range(3)]
    write_run(tmp_path, "linear", accuracy=0.3, validation=0.3)
    assert "The model of" not in report_text(tmp_path)
    for folder in folders[:2]:
        (folder / "model").mkdir()
    assert re.findall(r"The model of (\w+) is in\s+(\S+)\.", report_text(tmp_path)) == [("robert", str(folders[1]))]


def test_the_report_names_the_best_the_verdicts_and_the_cheapest(tmp_path):
    size = {"documents": 1500}
    folders = write_seeds(tmp_path, "fusion", fusion="average", accuracy=0.9, validation=0.91, **size)
    write_seeds(tmp_path, "robert", accuracy=0.9, cost={"train_seconds": 40}, **size)
    write_seeds(tmp_path, "tobert", accuracy=0.9, cost={"train_seconds": 70, "predict_seconds": 2}, **size)
    write_seeds(tmp_path, "linear", encoder=None, accuracy=0.7, cost={"train_seconds": 1}, **size)
    text = report_text(tmp_path)
    rows = read_csv(tmp_path)
    assert [(row["name"], row["runs"], row["verdict"], row["cheapest"]) for row in rows] == [
        ("fusion/average", "3", "best", "False"),
        ("robert", "3", "as good", "True"),
        ("tobert", "3", "as good", "False"),
        ("linear", "3", "worse", "False"),
    ]
    scores = [json.loads((folder / "result.json").read_text())["test"]["macro_f1"] for folder in folders]
    assert float(rows[0]["test_macro_f1"]) == pytest.approx(np.mean(scores), abs=1e-6)
    assert float(rows[0]["test_macro_f1_sd"]) == pytest.approx(np.std(scores, ddof=1), abs=1e-6)
    assert "cheapest to train is robert (40 s), and the cheapest to predict with is tobert (2 s)" in text
    assert f"majority class scores 0.170, and the linear model {float(rows[3]['test_macro_f1']):.3f}" in text
    assert "Warning" not in text
    assert sorted(file.suffix for file in (tmp_path / "out").iterdir()) == [".csv", ".html", ".md", ".tex"]


def test_the_best_is_chosen_on_validation(tmp_path):
    write_seeds(tmp_path, "truncation", accuracy=0.6, validation=0.9)
    write_seeds(tmp_path, "robert", accuracy=0.9, validation=0.8)
    text = report_text(tmp_path)
    assert "truncation is best on validation" in text
    assert "Better than it on test, though not on validation: robert." in text


def test_the_margin_decides_between_as_good_and_inconclusive(tmp_path):
    write_seeds(tmp_path, "robert", accuracy=0.8)
    write_seeds(tmp_path, "tobert", accuracy=0.79)
    assert [compared(tmp_path, margin=margin).rows[1].verdict for margin in (0.005, 0.1)] == ["inconclusive", "as good"]


def test_a_search_is_chosen_on_validation_and_never_pooled(tmp_path):
    write_seeds(tmp_path, "robert", accuracy=0.95, validation=0.7, settings={"train": {"lr": 0.1}})
    write_seeds(tmp_path, "robert", accuracy=0.6, validation=0.8, settings={"train": {"lr": 0.2}})
    assert "robert uses train.lr=0.2, the best on validation of 2 settings" in report_text(tmp_path)
    (row,) = read_csv(tmp_path)
    assert row["runs"] == "3"
    assert float(row["test_macro_f1"]) < 0.7


def test_fusion_rules_encoders_and_training_data_get_rows_of_their_own(tmp_path):
    write_run(tmp_path, "fusion", fusion="average")
    write_run(tmp_path, "fusion", fusion="ties")
    write_run(tmp_path, "fusion", fusion="ties", encoder="bert")
    write_run(tmp_path, "robert", settings={"encoder": {"name": "one"}})
    write_run(tmp_path, "robert", settings={"encoder": {"name": "two"}})
    write_run(tmp_path, "linear", encoder=None)
    write_run(tmp_path, "linear", 2, encoder=None, data={"fingerprints": fingerprints(train="dddd")})
    assert [row.name for row in compared(tmp_path).rows] == [
        "fusion/average on minilm",
        "fusion/ties on bert",
        "fusion/ties on minilm",
        "linear (training data=aaaa)",
        "linear (training data=dddd)",
        "robert on minilm (encoder.name=one)",
        "robert on minilm (encoder.name=two)",
    ]


def test_a_run_counts_once_however_it_is_found(tmp_path):
    first = write_run(tmp_path, "robert", settings={"dataset": {"path": "a.csv"}})
    write_run(tmp_path, "robert", 2, settings={"dataset": {"path": "moved/a.csv"}})
    shutil.copytree(first, tmp_path / "second copy")
    report = build_report([tmp_path, first, first / ".." / first.name])
    assert [len(row.runs) for row in report.comparisons[0].rows] == [2]
    assert [folder.name for folder in report.repeats] == ["second copy"]


@pytest.mark.parametrize(
    "change", [{"data": {"fingerprints": fingerprints(test="dddd")}}, {"settings": {"scale": {"max_words": 500}}}]
)
def test_different_test_data_is_never_ranked_together(tmp_path, change):
    write_run(tmp_path, "robert")
    write_run(tmp_path, "tobert", **change)
    first, second = build_report([tmp_path]).comparisons
    assert len(first.rows) == len(second.rows) == 1
    assert first.title != second.title


def test_cost_is_never_ranked_across_hardware(tmp_path):
    write_seeds(tmp_path, "robert", documents=1500)
    write_seeds(tmp_path, "tobert", documents=1500, hardware=GPU, cost={"train_seconds": 1})
    assert "cannot be named, because they ran on different hardware" in report_text(tmp_path)
    assert [(row["verdict"], row["cheapest"]) for row in read_csv(tmp_path)] == [
        ("best", "False"),
        ("as good", "False"),
    ]
    assert (tmp_path / "out/report.html").read_text(encoding="utf-8").count("<h3>Quality against training") == 2


def test_seeds_on_two_machines_pool_their_scores_but_not_their_cost(tmp_path):
    write_run(tmp_path, "robert", 1, hardware=GPU, cost={"train_seconds": 1})
    write_run(tmp_path, "robert", 2)
    write_run(tmp_path, "tobert", 1)
    robert, tobert = compared(tmp_path).rows
    assert (len(robert.runs), robert.cost.train_seconds, robert.hardware) == (2, 100, tobert.hardware)


def test_what_limits_the_result_is_said(tmp_path):
    left_out = {"notes": ["Kept 800 of 7,100 training documents."], "cut_documents": 12, "unread_share": 0.4}
    write_seeds(tmp_path, "robert", accuracy=0.95)
    write_run(tmp_path, "truncation", accuracy=0.05, data=left_out, warnings=["It predicts one class."])
    (write_run(tmp_path, "tobert") / "result.json").unlink()
    for private in (".hydra", "wandb/run-1/files"):
        (tmp_path / "run00" / private).mkdir(parents=True)
        (tmp_path / "run00" / private / "config.yaml").write_text("")
    text = report_text(tmp_path)
    page, markdown = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.html", "report.md"))
    assert f"Unfinished, and left out: {tmp_path / 'run04'}." in text
    for sentence in (
        "Unfinished, and left out",
        "One seed leaves training noise unmeasured for truncation.",
        "worse (one seed)",
        "No better than always answering the majority class: truncation.",
        "truncation, seed 1: It predicts one class.",
        "Kept 800 of 7,100 training documents.",
        "truncation cut 12 documents, and left 40% of the text unread.",
        "more than 2000 words",
        "method=linear was not run",
    ):
        assert sentence in text and sentence in page and sentence in markdown


def test_documents_are_paired_by_id_and_the_breakdowns_match_scikit_learn(tmp_path):
    write_run(tmp_path, "robert")
    folder = write_run(tmp_path, "tobert")
    rows = read_rows(folder)
    write_rows(folder, rows[::-1])
    comparison = compared(tmp_path)
    key, row = comparison.key, comparison.rows[1]
    assert np.array_equal(row.scores.resampled, comparison.best.scores.resampled)
    truth, predicted, words = (np.array([each[name] for each in rows]) for name in ("label", "prediction", "words"))
    assert np.array_equal(key.confusion(row.predicted), confusion_matrix(truth, predicted, labels=CLASSES))
    assert key.f1_by_class(row.predicted) == pytest.approx(f1_score(truth, predicted, labels=CLASSES, average=None))
    bands = [(band.shortest <= words) & (words <= band.longest) for band in key.bands]
    assert np.sum(bands, axis=0).tolist() == [1] * len(rows)
    expected = [f1_score(truth[band], predicted[band], average="macro") for band in bands]
    assert key.f1_by_length(row.predicted) == pytest.approx(expected)


@pytest.mark.parametrize("none_class", [False, True])
def test_multi_label_scores_match_scikit_learn(tmp_path, none_class):
    truth, predicted = [["tax"], ["labour", "tax"], [], []], [["tax"], ["tax"], [], ["labour"]]
    binarizer = MultiLabelBinarizer(classes=[*CLASSES, "none"])
    tables = [binarizer.fit_transform([each or ["none"] for each in side]) for side in (truth, predicted)]
    expected = f1_score(*(table[:, : 3 + none_class] for table in tables), average="macro", zero_division=0)
    task = {"multilabel": True, "none_class": none_class}
    folder = write_run(tmp_path, "robert", documents=4, task=task, test=metrics(expected))
    write_rows(folder, [{"id": i, "label": truth[i], "prediction": predicted[i], "words": 9} for i in range(4)])
    assert "uses the predictions" not in report_text(tmp_path)
    assert float(read_csv(tmp_path)[0]["test_macro_f1"]) == pytest.approx(expected, abs=1e-6)


def test_a_score_that_the_predictions_do_not_bear_out_is_flagged(tmp_path):
    write_run(tmp_path, "robert", documents=1, accuracy=1.5, validation=1, test=metrics(0.5), cost={"train_seconds": 0})
    assert "records a macro F1 of 0.500, but its predictions score 1.000" in report_text(tmp_path)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("result.json", lambda content: content[:50], "result.json is damaged"),
        ("result.json", lambda content: b"\xff\x00", "result.json is damaged"),
        ("result.json", lambda content: b"[]", "result.json is damaged"),
        ("result.json", lambda content: content.replace(b'"cost"', b'"price"'), "damaged .cost: Field required"),
        ("result.json", lambda content: content.replace(b"0.17", b"NaN"), "damaged .majority"),
        ("result.json", lambda content: b'{"format": 3}', "has format 3.*Upgrade longdoc"),
        ("predictions.jsonl", lambda content: content[:-9], "predictions.jsonl is damaged"),
        ("predictions.jsonl", lambda content: content.split(b"\n", 1)[1], "199 rows for 200 test documents"),
        ("predictions.jsonl", lambda content: content.replace(b"tax", b"fax"), "different ids or labels"),
    ],
)
def test_a_damaged_run_is_refused_by_name(tmp_path, name, damage, message):
    path = write_seeds(tmp_path, "robert")[1] / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(LongdocError, match=f"run01.*{message}|{message}.*run01"):
        write_report([tmp_path], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(LongdocError, match="no finished run"):
        build_report([tmp_path])
    with pytest.raises(LongdocError, match="does not exist"):
        build_report([tmp_path / "missing"])
    folder = write_run(tmp_path, "robert")
    for option in ({"margin": 2}, {"margin": -0.1}, {"margin": float("nan")}, {"level": 0.95}):
        with pytest.raises(LongdocError, match="cannot work"):
            build_report([tmp_path], **option)
    with pytest.raises(LongdocError, match="cannot be written"):
        write_report([tmp_path], folder / "config.yaml")
    (folder / "predictions.jsonl").unlink()
    with pytest.raises(LongdocError, match=r"needs .*predictions\.jsonl"):
        build_report([tmp_path])


def test_names_stay_text_in_every_table(tmp_path):
    write_run(tmp_path, "=a|b <i> [x](y) *c* $d$ \\input{e} 5% & _f\n\x1b[2J", dataset="@cases")
    text = write_report([tmp_path], tmp_path / "out")
    markdown, latex = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.md", "report.tex"))
    assert "\x1b" not in text
    assert r"| =a\|b &lt;i&gt; [x]\(y) \*c\* \$d\$ \\input{e} 5% &amp; \_f [2J | 1 |" in markdown
    assert r"\$d\$ \textbackslash{}input\{e\} 5\% \& \_f {[}2J & 1 &" in latex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in latex.split("\n") if line.endswith("\\\\")} == {8}
    (row,) = read_csv(tmp_path)
    assert (row["name"][:3], row["dataset"]) == ("'=a", "'@cases")


LETTER_BOXES = """element => [...element.textContent].map((_, index) => {
    const range = document.createRange();
    range.setStart(element.firstChild, index);
    range.setEnd(element.firstChild, index + 1);
    return range.getBoundingClientRect().toJSON();
})"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    unjoined = "\u200c".join(ARABIC)
    classes = [ARABIC, MARKUP, r"$\frac{$ {{ 7 * 7 }} &amp;", unjoined]
    write_seeds(tmp_path, "robert", classes=classes, accuracy=0.9)
    write_seeds(tmp_path, MARKUP, classes=classes, accuracy=0.6, warnings=[MARKUP], data={"notes": [MARKUP]})
    write_report([tmp_path], tmp_path / "out")
    address = (tmp_path / "out/report.html").as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        requests, messages = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(address)

        assert (requests, messages) == ([address], [])
        assert page.locator("script, img").count() == 0
        assert page.locator("figure svg").count() == 3
        winner = page.locator(".card").first
        assert re.search(r"robert\s.*trains in 100 s", winner.inner_text(), re.DOTALL)
        assert winner.bounding_box()["y"] + winner.bounding_box()["height"] < 720

        labels = page.locator("details[open] .confusion tbody bdi")
        assert labels.all_text_contents() == classes
        lefts = [box["left"] for box in labels.first.evaluate(LETTER_BOXES)]
        assert lefts == sorted(lefts, reverse=True) and lefts[0] > lefts[-1]
        assert labels.first.bounding_box()["width"] < labels.last.bounding_box()["width"]  # joined letters are narrower

        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        browser.close()


@pytest.mark.parametrize("seed", range(5))
def test_a_plot_shows_the_number_of_every_method_however_alike_they_are(tmp_path, seed):
    accuracies = [0.8, 0.8, *np.random.default_rng(seed).uniform(0.78, 0.82, 7)]
    for place, accuracy in enumerate(accuracies):
        write_run(tmp_path, f"method{place}", accuracy=accuracy)
    (comparison,) = build_report([tmp_path]).comparisons
    plot = ElementTree.fromstring(cost_plot(comparison, "train_seconds", comparison.hardware[0]).svg)
    badges = [text for text in plot.findall(".//{*}text") if "#ffffff" in text.get("style")]
    places = np.array([[float(badge.get(axis)) for axis in "xy"] for badge in badges])
    assert sorted(badge.text for badge in badges) == list("123456789")
    assert pdist(places).min() > 10
    assert ((places > 0) & (places < [float(size) for size in plot.get("viewBox").split()[2:]])).all()
