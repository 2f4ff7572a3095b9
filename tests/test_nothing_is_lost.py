"""No command removes or replaces a file that is not longdoc's own."""

import json
import shutil

import pytest
import tiny

from longdoc import cli
from longdoc.results.predictions import write_predictions
from longdoc.storage import cache_folder, clear_cache


def longdoc(*words):
    cli.main([str(word) for word in words])


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def trained(train):
    return train("method=linear")


@pytest.fixture
def home(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained, "run")
    (tmp_path / "in").mkdir()
    tiny.write_rows(tmp_path / "in/test.jsonl", tiny.rows(count=6))
    return tmp_path


def test_clearing_the_cache_keeps_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path))
    key = "0123456789abcdef"
    mine = ["downloads/thesis.txt", f"downloads/{key}-photos.zip", "tokens/a/tokens.bin", "work/x", "vectors/y.npy"]
    released = [f"tokens/{key}{key}/tokens.bin", f"selections/{key}.json", f"downloads/{key}-ECHR_Dataset.zip"]
    for name in mine + released:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    for section in ("tokens", "work", "vectors"):
        (cache_folder(section) / "any name").write_text("ours")
    clear_cache()
    assert set(files(tmp_path)) == set(mine)
    assert not (tmp_path / "selections").exists()


@pytest.mark.parametrize("verb", ["predict", "evaluate"])
@pytest.mark.parametrize(
    "output",
    ["in/test.jsonl", "link/../in/test.jsonl", "link/test.jsonl", "run/predictions.jsonl", "ours.jsonl", "mine.csv"],
)
def test_predictions_replace_no_input_and_no_other_file(home, refusal, verb, output):
    (home / "link").symlink_to("in")
    (home / "ours.jsonl").symlink_to("run/predictions.jsonl")
    (home / "mine.csv").write_text("id,prediction\n1,tax\n")
    before = files(home)
    assert "Choose another --output" in refusal(verb, "run/model", "in", "-o", output)
    assert files(home) == before


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.html", "run/more.jsonl"])
def test_a_command_can_be_repeated_over_its_own_output(home, output):
    longdoc("evaluate", "run", "in", "-o", output, "--evidence", 1)
    longdoc("predict", "run", "in", "-o", output)
    first = (home / output).read_bytes()
    longdoc("predict", "run", "-o", output, "in")
    assert (home / output).read_bytes() == first


def test_predictions_that_the_user_has_added_to_are_kept(home, refusal):
    longdoc("predict", "run", "in", "-o", "out.csv")
    (home / "out.csv").write_text((home / "out.csv").read_text().replace("\n", ',"checked"\n'))
    assert "not an earlier output" in refusal("predict", "run", "in", "-o", "out.csv")


@pytest.mark.parametrize("name", ["report.html", "report.md", "report.csv", "report.tex"])
def test_a_report_replaces_only_an_earlier_report(home, refusal, name):
    for _ in range(2):
        longdoc("report", "run", "-o", "paper")
    (home / "paper" / name).write_text("# Comparison of methods\n\nMy own words.")
    before = files(home)
    assert name in refusal("report", "run", "-o", "paper", "--margin", 0.1)
    assert files(home) == before


def test_a_row_with_a_problem_is_written_in_every_format(tmp_path):
    bad = {"id": "b.pdf", "prediction": None, "problem": "It is <damaged>."}
    good = {"id": "a.txt", "prediction": "x", "probabilities": {"x": 1.0}, "words": 2, "read": 1.0}
    for suffix in ("jsonl", "csv", "html"):
        write_predictions([(good, "a b"), (bad, "")], tmp_path / f"out.{suffix}", ["x"])
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[1]) == bad
    assert (tmp_path / "out.csv").read_text("utf-8-sig").replace('"', "").splitlines() == [
        "id,prediction,probability: x,words,read,problem",
        "a.txt,x,1.0,2,1.0,",
        "b.pdf,,,,,It is <damaged>.",
    ]
    assert "No prediction: <bdi>It is &lt;damaged&gt;." in (tmp_path / "out.html").read_text()


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit) as stop:
        longdoc("--version")
    assert stop.value.code == 0
    assert capsys.readouterr().out.startswith("longdoc 0.")
