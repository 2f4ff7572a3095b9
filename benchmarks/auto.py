"""`method=auto`: beside its peers, the truth of its estimate, and its growth with the corpus. See docs/auto.md."""

import json
import os
import random
import subprocess
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from common import Figures, job_of, timed
from sklearn.metrics import f1_score

from longdoc import LongdocClassifier
from longdoc.config.composer import Composer
from longdoc.data.corpus import SPLITS, label_matrix
from longdoc.data.splits import carve_validation
from longdoc.data.words import WORDS
from longdoc.results.metrics import macro_f1
from longdoc.sweeps.job import corpus_of

PEERS, SECONDS = ("autogluon", "fasttext", "setfit"), 60
SPARSE = {"method.tier": "sparse"}
# Documents to learn from, and to test on, in each draw.
DRAWS = {
    "newsgroups": (1000, 1500),
    "ecthr": (500, 1500),
    "ecthr_articles": (500, 1500),
    "arabic_news": (450, 1500),
    "cuad": (250, 158),
    "codiesp": (400, 350),
    "movie_reviews": (500, 1100),
}


def race(dataset: str, options: Namespace, scratch: Path) -> Figures:
    """The peers get the same documents and a minute. They live in the environment that LONGDOC_PEERS_PYTHON names."""
    if not (python := os.environ.get("LONGDOC_PEERS_PYTHON")):
        return {"not run": "LONGDOC_PEERS_PYTHON is not set; see docs/auto.md"}
    job = job_of(f"dataset={dataset}", "scale=small")
    corpus = corpus_of(job)
    task = {
        split: [[WORDS.first(one.text, job.scale.max_words), one.labels[0]] for one in getattr(corpus, split)]
        for split in SPLITS
    }
    encoder = job.with_encoder(corpus.task.language, Composer().encoders()).encoder.name
    (scratch / "task.json").write_text(json.dumps(task | {"encoder": encoder}), "utf-8")
    (texts, labels), (new, truth) = (
        zip(*task["train"], *task["validation"], strict=True),
        zip(*task["test"], strict=True),
    )

    def described(seconds: float, predictions: list[str]) -> str:
        return f"macro F1 {100 * f1_score(truth, predictions, average='macro'):.1f} in {seconds:.0f} s"

    seconds, model = timed(lambda: LongdocClassifier(time_limit=SECONDS // 2, overrides=SPARSE).fit(texts, labels))
    figures = {"longdoc, sparse": described(seconds, model.predict(new))}
    for peer in PEERS:
        command = [python, Path(__file__).with_name("automl_peer.py"), peer, str(SECONDS), scratch]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode:
            figures[peer] = f"failed: {ended.stderr.strip().splitlines()[-1]}"
        else:
            figures[peer] = described(**json.loads((scratch / f"{peer}.json").read_text("utf-8")))
    return figures


def estimates(options: Namespace, scratch: Path) -> Figures:
    """The estimate less the score on other documents, over random draws from outside each test split."""
    figures, gaps = {}, []
    for dataset, (learnt, tested) in DRAWS.items():
        corpus, cap = (
            corpus_of(job_of(f"dataset={dataset}")),
            job_of(f"dataset={dataset}", "scale=small").scale.max_words,
        )
        pool, task = corpus.train + corpus.validation, corpus.task
        for draw in range(options.rounds):
            drawn = random.Random(options.seed + draw).sample(pool, min(learnt + tested, len(pool)))
            sides = carve_validation(drawn, tested / (learnt + tested), draw)
            texts, new = ([WORDS.first(one.text, cap) for one in side] for side in sides)
            targets, truth = (label_matrix([one.labels for one in side], task.classes) for side in sides)
            model = LongdocClassifier(overrides=SPARSE | {"dataset.none_class": task.none_class})
            predicted = model.fit(texts, targets.astype(int) if task.multilabel else targets.argmax(1)).predict(new)
            predicted = predicted > 0 if task.multilabel else predicted[:, None] == np.arange(truth.shape[1])
            gaps.append(100 * (model.estimate_["macro_f1"] - macro_f1(truth, predicted, task)))
        figures[dataset] = ", ".join(f"{gap:+.1f}" for gap in gaps[-options.rounds :])
    return figures | {"mean": f"{fmean(gaps):+.1f}", "mean size": f"{fmean(map(abs, gaps)):.1f}"}


def growth(documents: int, classes: int, options: Namespace, scratch: Path) -> Figures:
    """The whole command, on generated documents of 150 words in which one word in fifty is of the class."""
    rng, table = np.random.default_rng(options.seed), scratch / "table.jsonl"
    words = np.array(["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 7)) for _ in range(50_000)])
    topics = rng.integers(len(words), size=(classes, 60 if classes < 100 else 4))
    with table.open("w") as file:
        for number in range(documents):
            ranks = np.where(rng.random(150) < 0.02, rng.choice(topics[number % classes], 150), 0)
            text = " ".join(words[np.where(ranks, ranks, (len(words) ** rng.random(150)).astype(int))])
            file.write(json.dumps({"text": text, "label": f"class {number % classes}"}) + "\n")
    command = [sys.executable, "-m", "longdoc", "train", table, "-o", scratch / "run", "method.tier=sparse"]
    seconds, _ = timed(lambda: subprocess.run([*command, "--time-limit", "5m", "wandb.mode=disabled"], check=True))
    result = json.loads((scratch / "run/result.json").read_text())
    return {
        "seconds, of 300 allowed": round(seconds),
        "peak memory, MB": result["cost"]["peak_memory_mb"],
        "experts that had time": len(result["details"]["tiers"][0]["experts"]),
        "estimate": round(100 * result["estimate"]["macro_f1"], 1),
    }


CELLS = {
    **{f"auto_{dataset}": partial(race, dataset) for dataset in ("ecthr", "arabic_news", "movie_reviews")},
    "auto_estimates": estimates,
    "auto_20k_documents": partial(growth, 20_000, 10),
    "auto_200k_documents": partial(growth, 200_000, 10),
    "auto_3000_classes": partial(growth, 15_000, 3000),
}
