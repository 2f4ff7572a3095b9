"""The documented examples, run as written in an empty folder, from an installed copy."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

from longdoc import cli

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), flags=re.DOTALL)


def installed(source, folder):
    """An environment in which `longdoc` is the copy built from `source`. Its dependencies are this one's."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *alone, "--wheel-dir", folder, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    what = next(folder.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", *alone, "--target", folder / "site", what], check=True)
    assert (folder / "site" / "longdoc" / "conf" / "config.yaml").exists()
    path = os.pathsep.join([str(folder / "site" / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PYTHONPATH": str(folder / "site"), "PATH": path}


def users_folder(folder):
    (folder / "new_cases").mkdir(parents=True)
    (folder / "new_cases" / "one.txt").write_text("The union called a strike over the wage.")
    table = [{"text": f"Case {n}: {clue}.", "label": label} for n in range(7) for label, clue in tiny.CLUES.items()]
    with (folder / "cases.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["text", "label"])
        writer.writeheader()
        writer.writerows(table)
    return folder


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_readme_goes_from_a_table_to_predictions(minilm, tmp_path, source):
    where = {"cwd": users_folder(tmp_path / "work"), "env": installed(source, tmp_path), "check": True}
    (commands,) = [block for block in blocks("README.md", "sh") if "longdoc predict" in block]
    subprocess.run(["sh", "-ec", commands], **where)
    with (tmp_path / "work" / "labels.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["id"], row["prediction"]) == ("one.txt", "labour") and "strike" in row["evidence"]
    data = "import csv; texts, labels = zip(*list(csv.reader(open('cases.csv')))[1:])\n"
    code = data + blocks("README.md", "python")[0] + "import longdoc; print(longdoc.__file__)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **where).stdout
    assert str(tmp_path / "site") in printed


@pytest.mark.slow
def test_the_manual_compares_every_method(minilm, tmp_path):
    where = {"cwd": users_folder(tmp_path / "work"), "env": installed("wheel", tmp_path), "check": True}
    command = blocks("docs/sweeps.md", "sh")[0].splitlines()[0]
    subprocess.run(["sh", "-ec", f"{command} scale=small seed=1"], **where)
    (report,) = (tmp_path / "work" / "multirun").glob("*/report.md")
    assert all(method in report.read_text().replace("\\", "") for method in tiny.METHODS)


def test_a_user_adds_a_method_a_data_set_and_an_experiment(tiny_encoder, tmp_path, monkeypatch):
    for language in ("python", "yaml"):
        for block in blocks("docs/extending.md", language):
            path = tmp_path / re.search(r"^# (\S+\.(?:py|yaml))$", block, flags=re.MULTILINE)[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block)
    for row in tiny.rows():
        (tmp_path / "contracts" / row["label"]).mkdir(parents=True, exist_ok=True)
        (tmp_path / "contracts" / row["label"] / f"{row['id']}.final.txt").write_text(row["text"])
    monkeypatch.chdir(tmp_path)
    command = blocks("docs/extending.md", "sh")[0].split()
    cli.main([*command[1:], f"encoder.name={tiny_encoder}", "wandb.mode=disabled", "train.min_updates=50", "seed=1"])
    (folder,) = Path("multirun").glob("*/contracts-middle-*")
    assert tiny.result_of(folder)["test"]["macro_f1"] > 0.8
    own = "method=middle", "method._target_=my_stages.HeadFirst", "dataset=contracts", "output=staged"
    cli.main(["run", "--config-dir", "my_conf", *own, f"encoder.name={tiny_encoder}", "wandb.mode=disabled"])
    assert list(tiny.result_of(Path("staged"))["stages"]) == ["head", "all"]
    predict = [sys.executable, "-m", "longdoc", "predict", folder, "contracts", "--plugin", "my_methods"]
    assert subprocess.run(predict, capture_output=True, check=True).stdout.count(b"\n") == 60


def peak_megabytes(*words):
    code = "import sys; from longdoc import cli; cli.main(sys.argv[1:]); print(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True).stdout
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_prediction_memory_is_flat_in_documents_and_linear_in_length(train, tmp_path):
    model = train("method=robert", "train.epochs=1")

    def peak(count, words):
        table = tiny.write_rows(tmp_path / "in.jsonl", tiny.rows(count=count, before=words))
        megabytes = peak_megabytes("predict", model, table, "--output", tmp_path / "out.jsonl")
        print(f"{count} documents of {words} words: {megabytes:.0f} MB")
        return megabytes

    base = peak(1000, 500)
    assert peak(10_000, 500) < base + 20
    assert peak(1, 1_000_000) < base + 400
