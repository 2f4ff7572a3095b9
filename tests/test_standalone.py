"""`longdoc export --format runtime` writes a folder that predicts with nothing but its requirements."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import tiny
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from test_auto import noisy

from longdoc import cli
from longdoc.auto import fine_tuned_tier, frozen_tier


def installed_with(lines):
    """The distributions that these requirements bring."""
    found, waiting = set(), [Requirement(line) for line in lines if not line.startswith("#")]
    while waiting:
        one = waiting.pop()
        if (name := canonicalize_name(one.name)) not in found and (
            not one.marker or one.marker.evaluate({"extra": ""})
        ):
            found.add(name)
            waiting += map(Requirement, metadata.requires(name) or ())
    return found


def model_of(kind, train, monkeypatch):
    if kind == "format 1":
        return Path(__file__).parent / "stored/format1/hybrid"
    if kind != "auto":
        return train(f"method={kind}", "train.epochs=1")
    for tier in (frozen_tier, fine_tuned_tier):
        monkeypatch.setattr(tier, "WORTHWHILE", -1)
    run = train("method=auto", rows=noisy(count=300))
    assert len(list(run.rglob("graph.json"))) >= 2
    return run


def exported(run, folder, capsys):
    """The folder's script, an input with its options, and the rows of `longdoc predict`."""
    cli.main(["export", str(run), str(folder / "shipped"), "--format", "runtime"])
    (inbox := folder / "inbox").mkdir()
    (inbox / "page.html").write_text(f"<p>{tiny.clue('tax')}</p>")
    (inbox / "empty.txt").touch()
    words = [str(inbox), str(tiny.write_rows(folder / "new.jsonl", noisy(count=40))), "--evidence=1", "--device=cpu"]
    capsys.readouterr()
    cli.main(["predict", str(run), *words])
    return [folder / "shipped/predict.py", *words], [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("kind", ["linear", "auto", "format 1", pytest.param("robert", marks=pytest.mark.slow)])
def test_an_export_prints_the_same_rows_with_only_its_requirements(train, tmp_path, capsys, monkeypatch, kind):
    words, expected = exported(model_of(kind, train, monkeypatch), tmp_path, capsys)
    present = installed_with((tmp_path / "shipped/requirements.txt").read_text().splitlines())
    assert ("torch" in present) == (kind == "robert") == ("PyTorch" in (tmp_path / "shipped/README.md").read_text())
    (site := tmp_path / "site").mkdir()  # an environment of links to those alone
    for one in map(metadata.distribution, present):
        for name in {file.parts[0] for file in one.files} - {"..", *(link.name for link in site.iterdir())}:
            (site / name).symlink_to(one.locate_file(name))
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-S", *words], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    if kind == "format 1":  # its original runs the last steps on torch
        for row in expected:
            if row["prediction"]:
                row["probabilities"] = pytest.approx(row["probabilities"], abs=1e-5)
                row["evidence"] = [one | {"score": pytest.approx(one["score"], abs=1e-4)} for one in row["evidence"]]
    assert rows == expected and len(rows) == 42


@pytest.mark.slow
def test_a_new_environment_for_an_encoder_is_under_600_megabytes(train, tmp_path, capsys, monkeypatch):
    words, expected = exported(model_of("auto", train, monkeypatch), tmp_path, capsys)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    python, environment = tmp_path / "env/bin/python", os.environ | {"PYTHONPATH": ""}
    install = [python, "-m", "pip", "install", "-q", "-r", tmp_path / "shipped/requirements.txt"]
    subprocess.run(install, check=True, env=environment)
    assert sum(path.lstat().st_size for path in (tmp_path / "env").rglob("*")) < 600e6
    printed = subprocess.check_output([python, *words], env=environment, cwd=tmp_path, text=True)
    assert [json.loads(line) for line in printed.splitlines()] == expected


def test_an_export_for_transformers_does_not_pass_off_a_frozen_encoder(train, tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(frozen_tier, "WORTHWHILE", -1)
    run = train("method=auto", "method.tier=frozen", rows=noisy())
    assert list(run.rglob("encoder.json")) and "--format runtime" in refusal("export", run, tmp_path / "out")
    assert "already exists" in refusal("export", run, run, "--format", "runtime")
