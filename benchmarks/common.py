"""What the benchmarks share: encoders, real text and a stopwatch."""

import random
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from longdoc.config.composer import Composer
from longdoc.config.settings import Job
from longdoc.data.corpus import Document
from longdoc.data.loading import load_corpus
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.loading import pretrained_tokenizer
from longdoc.sweeps.run_folder import saved_config

Figures = dict[str, Any]


def job_of(*arguments: str) -> Job:
    return Job.checked(Composer().grid(["output=unused", *arguments], sweeping=False)[0].settings)


@cache
def encoder_name(choice: str) -> str:
    return Composer().encoders()[choice]


@cache
def tokenizer_of(choice: str) -> Tokenizer:
    return Tokenizer.adopt(pretrained_tokenizer(encoder_name(choice)), normalize_arabic=True)


@cache
def shuffled(dataset: str, seed: int) -> list[Document]:
    documents = load_corpus(job_of(f"dataset={dataset}").dataset).train
    return random.Random(seed).sample(documents, len(documents))


def job_in(run: Path) -> Job:
    if not (saved := saved_config(run)):
        raise SystemExit(f"{run} is not the folder of a run.")
    return Job.checked(saved["settings"])


def probabilities(rows: list[dict]) -> np.ndarray:
    return np.array([list(row["probabilities"].values()) for row in rows])


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = action()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result
