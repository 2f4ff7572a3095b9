import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from longdoc import LongdocError
from longdoc.config.composer import Composer, job_settings
from longdoc.config.targets import instantiate


def values(argument, sweeping=False):
    key = argument.partition("=")[0].removeprefix("dataset.")
    return [point.settings["dataset"][key] for point in Composer().grid(["dataset=files", argument], sweeping)]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("dataset.text=[title,body]", ["title", "body"]),
        ("dataset.label=[01, no,1.0,null]", ["01", "no", "1.0", "null"]),
        ("dataset.text=[نص الحكم,driver's note,${x}]", ["نص الحكم", "driver's note", "${x}"]),
        ("""dataset.label=["Health, Safety",'Q [1]',tax]""", ["Health, Safety", "Q [1]", "tax"]),
        ("dataset.path=[a (1).csv,b=2.csv]", ["a (1).csv", "b=2.csv"]),
        ("dataset.text='[x]'", "[x]"),
        ("dataset.text=[a] or [b]", "[a] or [b]"),
        ("dataset.id=[x]", "[x]"),
    ],
)
def test_a_list_holds_the_users_own_words(argument, expected):
    assert values(argument) == values(argument, sweeping=True) == [expected]


def test_lists_can_be_swept_and_a_file_may_look_like_one(tmp_path, monkeypatch):
    assert values("dataset.text=[title,body],body,[01]", sweeping=True) == [["title", "body"], "body", ["01"]]
    monkeypatch.chdir(tmp_path)
    Path("[x]").touch()
    assert values("dataset.path=[x]") == ["[x]"]
    with pytest.raises(LongdocError, match="empty item"):
        values("dataset.text=[a,,b]")


def test_a_path_alone_means_the_users_files(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "experiment").mkdir()
    (tmp_path / "dataset" / "mine.yaml").write_text("defaults: [files, _self_]\nname: mine")
    (tmp_path / "experiment" / "own.yaml").write_text("# @package _global_\ndefaults:\n  - override /dataset: mine")

    def names(*words):
        return {one.settings["dataset"]["name"] for one in Composer([tmp_path]).grid(words, sweeping=True)}

    assert names("dataset.path=a.csv") == names("dataset.path=a.csv", "experiment=demo") == {"files"}
    assert names("dataset.path=a.csv", "experiment=own") == names("dataset=glob(mi*)") == {"mine"}


def test_overrides_may_be_a_dict():
    callbacks = [{"_target_": "a.B", "name": "${x}"}]
    settings = job_settings(
        {"method": "robert", "encoder": "minilm", "train.lr": np.float64(0.5), "trainer.callbacks": callbacks}
        | {"dataset.path": Path("a,b.csv"), "dataset.text": ("01", "body")}
    )
    assert (settings["method"]["name"], settings["train"]["lr"]) == ("robert", 0.5)
    assert settings["encoder"]["name"].endswith("MiniLM-L6-v2") and settings["trainer"]["callbacks"] == callbacks
    assert (settings["dataset"]["path"], settings["dataset"]["text"]) == ("a,b.csv", ["01", "body"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.epoch": 1}, "Did you mean train.epochs"),
        ({"method": "fuson"}, "Choose from"),
        ({"experiment": "demo"}, "3 jobs"),
        ({"train.lr": object()}, "cannot work"),
    ],
)
def test_a_bad_dict_is_refused(overrides, message):
    with pytest.raises(LongdocError, match=message):
        job_settings(overrides)


APPLICATION = """
import dataclasses, sys
import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobRuntime
from omegaconf import OmegaConf
from longdoc.config.composer import job_settings

Schema = dataclasses.make_dataclass("Schema", [("when", str, "${now:x}")])
ConfigStore.instance().store("config", Schema)
with hydra.initialize(version_base="1.2", job_name="theirs"):
    OmegaConf.register_new_resolver("now", lambda _: "their time", replace=True)
    path = list(sys.path)
    print(job_settings({"seed": 7})["seed"], sys.path == path)
    print(hydra.compose("config").when, hydra.version.getbase(), JobRuntime().get("name"))
"""


def test_a_users_own_hydra_application_notices_nothing():
    done = subprocess.run([sys.executable, "-W", "error", "-c", APPLICATION], capture_output=True, text=True)
    assert done.stdout == "7 True\ntheir time 1.2 theirs\n", done.stderr


def test_targets_are_built_or_refused_with_the_cause():
    counter = {"_target_": "collections.Counter", "_args_": [["a", "a"]]}
    assert instantiate([counter]) == [Counter({"a": 2})] and instantiate(False) is False
    with pytest.raises(LongdocError, match=r"no\.Such") as refusal:
        instantiate({"_target_": "no.Such"})
    assert "HYDRA" not in str(refusal.value)
    with pytest.raises(LongdocError, match="colour"):
        instantiate({"_target_": "fractions.Fraction", "colour": 1})
