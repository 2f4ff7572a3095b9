"""One peer of `auto`, run by the Python of an environment that has it: automl_peer.py PEER SECONDS FOLDER.

FOLDER holds task.json. The peer's predictions and its training time go to PEER.json. Imports are not timed.
"""

import json
import os
import re
import sys
import time
from pathlib import Path


def autogluon(task, seconds, folder):
    import pandas as pd
    from autogluon.tabular import TabularPredictor

    def table(rows):
        return pd.DataFrame(rows, columns=["text", "label"])

    yield
    predictor = TabularPredictor("label", eval_metric="f1_macro", path=str(folder / "autogluon"), verbosity=0)
    predictor.fit(table(task["train"] + task["validation"]), time_limit=seconds, num_cpus=len(os.sched_getaffinity(0)))
    yield
    yield predictor.predict(table(task["test"])[["text"]]).tolist()


def fasttext(task, seconds, folder):
    import fasttext

    def line(text):  # as its tutorial prepares text
        return " ".join(re.findall(r"\w+|\S", text.lower()))

    yield
    for split in ("train", "validation"):
        (folder / split).write_text("".join(f"__label__{label} {line(text)}\n" for text, label in task[split]), "utf-8")
    model = fasttext.train_supervised(
        str(folder / "train"),
        autotuneValidationFile=str(folder / "validation"),
        autotuneDuration=seconds,
        thread=12,  # its command's default; with under 10, part of its matrix is left unset, and training diverges
        verbose=0,
    )
    yield
    labels, _ = model.predict([line(text) for text, _ in task["test"]])
    yield [label.removeprefix("__label__") for (label,) in labels]


def setfit(task, seconds, folder):
    """It has no time limit, so its contrastive training gets that time, and fitting its head comes on top."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments
    from transformers import TrainerCallback

    class Stop(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_training_stop |= time.perf_counter() > deadline

    model = SetFitModel.from_pretrained(task["encoder"])
    yield
    deadline, (texts, labels) = time.perf_counter() + seconds, zip(*task["train"], *task["validation"], strict=True)
    arguments = TrainingArguments(output_dir=str(folder), num_iterations=2, save_strategy="no", report_to="none")
    Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels}), callbacks=[Stop()]).train()
    yield
    yield [str(label) for label in model.predict([text for text, _ in task["test"]])]


if __name__ == "__main__":
    name, seconds, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    steps = globals()[name](json.loads((folder / "task.json").read_text("utf-8")), seconds, folder)
    next(steps)
    started = time.perf_counter()
    next(steps)
    result = {"seconds": time.perf_counter() - started, "predictions": next(steps)}
    (folder / f"{name}.json").write_text(json.dumps(result), "utf-8")
