"""The manual's commands work, its links lead somewhere, and its tables are those of the committed runs."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import tiny

from longdoc import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGHS = "spreadsheet-to-server.md", "sweep-to-table.md"  # test_walkthroughs.py runs these


def commands_of(page, program="longdoc"):
    blocks = re.findall(r"```\w*\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    lines = [line for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    lines = [re.sub(r"^python -m longdoc\.run ", "longdoc run ", line) for line in lines]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(f"{program} ")]


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "extending.md"], ids=lambda page: page.name)
def test_every_documented_command_is_understood(page, capsys):
    for words in commands_of(page):
        if words[0] == "run":
            cli.main([*words, "--cfg", "job"])
            assert "method:" in capsys.readouterr().out
        else:
            assert cli._parser().parse_args(words).action


def test_the_bare_command_lists_the_verbs(capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main([])
    assert stop.value.code == 0 and "longdoc train FILE" in capsys.readouterr().out


def test_the_commands_for_a_finished_run_work_as_written(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, method in (("cases", "hybrid"), ("fusion", "fusion"), ("robert", "robert"), ("long", "longformer")):
        train(f"method={method}", "train.epochs=1", output=tmp_path / "runs" / name)
    shutil.copytree("runs", "multirun/my_sweep")
    table = pd.DataFrame(tiny.rows(count=6))
    table.assign(body=table.text, topic=table.label).to_csv("checked.csv")
    table.to_excel("more.xlsx")
    Path("new_cases").mkdir()
    Path("new_cases/one.txt").write_text(tiny.clue("tax"))
    for page in (page for page in PAGES if page.name not in WALKTHROUGHS):
        for words in commands_of(page):
            if words[0] in ("predict", "evaluate", "report", "export"):
                cli.main(words)
    written = "labels.csv", "marked.html", "reports/cases/report.html", "arabic-longformer/config.json"
    assert all(Path(name).stat().st_size for name in written)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_tables_are_those_of_the_committed_runs(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    (tmp_path / "multirun").symlink_to(ROOT / "multirun")
    subprocess.run([sys.executable, ROOT / "benchmarks" / "tables.py"], cwd=tmp_path, check=True)
    assert (tmp_path / "docs" / "results.md").read_text("utf-8") == (ROOT / "docs" / "results.md").read_text("utf-8")


def test_the_benchmark_of_thresholds_scores_a_run_as_the_run_did(train):
    folder = train("method=linear", "scale.max_words=24", rows=tiny.rows("multilabel", count=80))
    score = 100 * json.loads((folder / "result.json").read_text("utf-8"))["test"]["macro_f1"]
    printed = subprocess.check_output([sys.executable, ROOT / "benchmarks" / "thresholds.py", folder], text=True)
    assert score < 100 and f"macro F1 {score:.1f} as it is" in printed
