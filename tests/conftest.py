import gc
import os

import pytest


def pytest_collection_finish():
    gc.freeze()  # else every collection would search the libraries' millions of objects


def pytest_unconfigure():
    gc.unfreeze()


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep tests away from the user's caches, corpora and W&B account."""
    home = tmp_path_factory.mktemp("home")
    for name in ("LONGDOC_CACHE", "WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        os.environ[name] = str(home / name.lower())
    os.environ.pop("LONGDOC_DATA", None)
    os.environ["WANDB_MODE"] = "offline"


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tiny import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def minilm():
    from longdoc.encoder.loading import pretrained_config
    from longdoc.errors import LongdocError

    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        pretrained_config(name)
    except LongdocError:
        pytest.skip("MiniLM cannot be downloaded")
    return name


@pytest.fixture(scope="session")
def arguments(tiny_encoder, tmp_path_factory):
    """The overrides of a quick run of the tiny encoder on a table of rows, by default three-class ones."""
    import tiny

    def build(*overrides, rows=None):
        table = tiny.write_rows(tmp_path_factory.mktemp("data") / "table.jsonl", rows or tiny.rows())
        common = ["wandb.mode=disabled", "trainer.precision=32", "trainer.accelerator=cpu", "train.min_updates=30"]
        data = ["dataset=files", f"dataset.path={table}"]
        return [*data, "method=truncation", f"encoder.name={tiny_encoder}", *common, *overrides]

    return build


@pytest.fixture(scope="session")
def train(arguments, tmp_path_factory):
    """Run one job in this process, and return its folder."""
    from longdoc import run

    def run_job(*overrides, rows=None, output=None):
        output = output or tmp_path_factory.mktemp("run")
        run.main([*arguments(*overrides, rows=rows), f"output={output}"])
        return output

    return run_job


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail cleanly, and return its message."""
    from longdoc import cli

    def message(*words):
        with pytest.raises(SystemExit) as stop:
            cli.main([str(word) for word in words])
        assert stop.value.code == 1
        return capsys.readouterr().err.split("Error: ", 1)[1]

    return message
