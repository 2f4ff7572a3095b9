"""The commands of the two walk-throughs, run in order on small stand-ins for the reader's documents."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import tiny
from test_docs import ROOT, commands_of

from longdoc import cli


def served(words, request):
    """The answer to the page's curl command, from a server on a free port."""
    server = [sys.executable, "-m", "longdoc", *words, "--port=0"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            port = re.fullmatch(r"Serving on http://127\.0\.0\.1:(\d+)\n", process.stdout.readline())[1]
            curl = [
                "curl",
                "--noproxy",
                "*",
                *(word.replace("localhost:8000", f"127.0.0.1:{port}") for word in request),
            ]
            return json.loads(subprocess.run(curl, capture_output=True, check=True).stdout)
        finally:
            process.kill()


def test_from_a_spreadsheet_to_a_served_model(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(tiny.rows(count=150)).rename(columns={"text": "body", "label": "topic"})
    table.loc[0, "topic"] = "land"  # it is about tax
    table.assign(matter=table.index // 2).to_excel("cases.xlsx", index=False)
    Path("new_cases").mkdir()
    Path("new_cases/one.txt").write_text(next(tiny.rows(seed=1))["text"])

    page = ROOT / "docs" / "spreadsheet-to-server.md"
    for words in commands_of(page):
        if words[0] == "serve":
            (answer,) = served(words, *commands_of(page, "curl"))["rows"]
        else:
            cli.main([*words, *[f"encoder.name={tiny_encoder}"] * (words[0] in ("audit", "train"))])

    assert tiny.result_of(Path("runs/cases"))["estimate"]["macro_f1"] > 0.9
    assert "doc0" in Path("doubtful.html").read_text(encoding="utf-8")
    with Path("labels.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert row["prediction"] == "tax" and "levy" in row["evidence"] and {"accepted", "unfamiliar"} <= row.keys()
    assert answer["prediction"] == "labour" and len(answer["evidence"]) == 1
    assert Path("shipped/predict.py").exists()


@pytest.mark.parametrize("seeds", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_from_a_sweep_to_a_table(seeds, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LONGDOC_DATA", str(tmp_path))
    for number, row in enumerate(tiny.rows()):
        (group := Path("20news-18828", row["label"])).mkdir(parents=True, exist_ok=True)
        (group / str(number)).write_text(row["text"])

    quick = [f"encoder.name={tiny_encoder}", "wandb.mode=disabled", "train.epochs=1"]
    for words in commands_of(ROOT / "docs" / "sweep-to-table.md"):
        words = ["seed=1" if word.startswith("seed=") and seeds == 1 else word for word in words]
        cli.main([*words, *quick * (words[0] != "report")])

    assert len(list(Path("multirun/paper").glob("*/result.json"))) == 5 * seeds
    with Path("reports/paper/report.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["method"] for row in csv.DictReader(file)) == ["fusion", "linear", "truncation"]
    assert "fusion" in Path("reports/paper/report.tex").read_text(encoding="utf-8")
