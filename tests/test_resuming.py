"""A stopped `predict` goes on where it was, on all cores, and says what it did."""

import os
import re
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest
import tiny

from longdoc import Classifier, cli
from longdoc.inference import journal, workers
from longdoc.results import tally

ROWS = [{"id": row["id"], "text": row["text"]} for row in tiny.rows(count=40, seed=5)]


@pytest.fixture(scope="module")
def run(train):
    return train("method=linear")


@pytest.fixture
def predict(run, tmp_path, monkeypatch):
    """Run the command, with Ctrl-C after so many batches. It returns how many documents the model scored."""
    monkeypatch.setattr(workers, "cores", lambda: 1)
    (tmp_path / "out").mkdir()
    usual = Classifier._rows

    def command(*options, name="labels.jsonl", rows=ROWS, model=run, stop_after=None):
        scored = []

        def counted(self, documents, *rest):
            if len(scored) == stop_after:
                raise KeyboardInterrupt
            scored.extend([len(documents)] * bool(documents))
            return usual(self, documents, *rest)

        monkeypatch.setattr(Classifier, "_rows", counted)
        words = model, tiny.write_rows(tmp_path / "new.jsonl", rows), "-o", tmp_path / "out" / name, *options
        try:
            cli.main(["predict", *map(str, words), "--batch-size=5"])
        except SystemExit as stop:
            assert stop.code == (130 if stop_after else 1)
        return sum(scored)

    return command


@pytest.mark.parametrize("name", ["labels.jsonl", "labels.csv", "labels.html"])
def test_a_repeat_scores_only_the_rest_and_writes_the_same_file(predict, tmp_path, capsys, name):
    output = tmp_path / "out" / name
    assert predict("--evidence=1", name=name) == 40
    unbroken = output.read_bytes()
    output.unlink()
    assert predict("--evidence=1", name=name, stop_after=3) == 15 and not output.exists()
    assert predict("--evidence=1", name=name, stop_after=2) == 10
    assert predict("--evidence=1", name=name) == 15
    assert "the first 25 rows" in capsys.readouterr().err
    assert output.read_bytes() == unbroken and list(output.parent.iterdir()) == [output]


def test_no_row_is_kept_for_another_text_model_or_option(predict, train, tmp_path):
    changed = [*ROWS[:7], ROWS[7] | {"text": tiny.clue("land")}, *ROWS[8:]]
    other = train("method=linear", rows=tiny.rows(seed=9))
    for options, changes, scored in [
        ((), {"model": other}, 40),
        (["--evidence=1"], {}, 40),
        ((), {"rows": changed}, 33),
    ]:
        predict(stop_after=3)
        assert predict(*options, **changes) == scored
    assert tiny.read_rows(tmp_path / "out/labels.jsonl")[7]["prediction"] == "land"
    predict(stop_after=3)
    assert predict(rows=ROWS[:4]) == 0 and len(tiny.read_rows(tmp_path / "out/labels.jsonl")) == 4


def test_a_torn_line_is_scored_again_and_a_mistyped_repeat_loses_nothing(predict, tmp_path):
    predict(stop_after=3)
    (notes,) = (tmp_path / "out").glob(".unfinished-*/*.jsonl")
    notes.write_bytes(notes.read_bytes()[:-9])
    assert predict("--text=missing") == 0
    assert predict() == 26
    assert [row["id"] for row in tiny.read_rows(tmp_path / "out/labels.jsonl")] == [row["id"] for row in ROWS]


def test_two_commands_cannot_share_an_output(predict, tmp_path, capsys):
    with journal.unfinished(tmp_path / "out/labels.jsonl"):
        assert predict() == 0
    assert "Another command is writing" in capsys.readouterr().err


def test_a_log_gets_lines_of_progress_and_a_summary(predict, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(tally, "_LINE_SECONDS", 0)
    predict(rows=[*ROWS, {"id": "empty", "text": " "}])
    lines = capsys.readouterr().err.splitlines()
    assert any(line.startswith("Predicting: 1 so far") for line in lines)
    labels = re.fullmatch(r"Done: 41 documents in [\d.]+ s\. Labels: (.*)\. Problems: 1\.", lines[-1])[1]
    expected = Counter(row["prediction"] for row in tiny.read_rows(tmp_path / "out/labels.jsonl")[:-1])
    assert set(labels.split(", ")) == {f"{label} {count}" for label, count in expected.items()}


# It has two workers whatever the machine, and stalls after as many rows as it is told.
STALLING = """
import sys, time
from longdoc import cli
from longdoc.inference import workers
from longdoc.results.tally import Tally
workers.cores, counted = lambda: 2, Tally.counted
def stalling(self, rows):
    for number, pair in enumerate(counted(self, rows)):
        if number == int(sys.argv[1]):
            print("stalled", flush=True)
            time.sleep(100)
        yield pair
Tally.counted = stalling
cli.main(sys.argv[2:])
assert not {"torch", "sklearn", "hydra", "scipy.optimize", "openvino", "pyarrow"} & set(sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers start only on Linux")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_command_leaves_no_worker_and_its_repeat_no_file(train, tmp_path, number):
    run, output = train("method=auto", "method.tier=sparse"), tmp_path / "out/labels.jsonl"
    words = ["predict", run, tiny.write_rows(tmp_path / "new.jsonl", ROWS), "-o", output, "--batch-size=3"]
    with subprocess.Popen([sys.executable, "-c", STALLING, "20", *words], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"stalled\n"
        children = psutil.Process(process.pid).children()
        os.kill(process.pid, number)
        assert len(children) == 2 and process.stdout.read() == b""  # the pipe closes when the last of them has ended
    done = subprocess.run([sys.executable, "-c", STALLING, "-1", *words], capture_output=True, text=True)
    assert done.returncode == 0 and "the first 21 rows" in done.stderr, done.stderr
    assert list(output.parent.iterdir()) == [output]
    rows, expected = tiny.read_rows(output), Classifier.load(run).predict([row["text"] for row in ROWS])
    assert [row["id"] for row in rows] == [row["id"] for row in ROWS]
    assert tiny.probabilities(rows) == pytest.approx(tiny.probabilities(expected), abs=1e-6)
