import os
import re
import signal
import subprocess
import sys

import pytest
import pytorch_lightning as pl

from longdoc import process, run

LIBRARY_USE = """
import logging, os, signal, sys, warnings
import transformers
from longdoc.config.composer import job_settings
from longdoc.encoder import engine, loading

def state():
    shared = dict(os.environ), list(warnings.filters), list(sys.path), signal.getsignal(signal.SIGTERM)
    return shared, transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()

transformers.AutoModel.from_pretrained(sys.argv[1])  # whatever transformers itself changes
before = state()
print("longdoc loads", file=sys.stderr)
job_settings({"method": "robert"})
engine.Encoder(loading.pretrained_model(sys.argv[1]))
assert state() == before
"""


def test_the_library_leaves_the_process_as_it_was_and_loads_quietly(tiny_encoder):
    environment = {name: value for name, value in os.environ.items() if name not in process._ENVIRONMENT}
    done = subprocess.run(
        [sys.executable, "-c", LIBRARY_USE, tiny_encoder], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    own, ours = done.stderr.split("longdoc loads")
    assert "Loading weights" in own and not ours.strip()


def test_ctrl_c_during_training_exits_with_130(arguments, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(pl.LightningModule, "on_train_batch_start", interrupt)
    usual = signal.getsignal(signal.SIGINT)
    with pytest.raises(SystemExit) as stop:
        run.main(arguments(f"output={tmp_path}"))
    signal.signal(signal.SIGINT, usual)  # Lightning ignores it from then on
    assert stop.value.code == 130


def test_the_command_shows_no_notices_of_other_libraries(arguments, tmp_path):
    words = arguments("train.epochs=1", "wandb.mode=offline", f"output={tmp_path}")
    environment = {name: value for name, value in os.environ.items() if name not in process._ENVIRONMENT}
    done = subprocess.run(
        [sys.executable, "-m", "longdoc.run", *words], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    assert not re.search(r"GPU available|Trainer\.fit|Warning:.*lightning|Loading weights|wandb: ", done.stderr)
