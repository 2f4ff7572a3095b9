"""Measure what docs/trust.md reports, with method.tier=sparse. Each part replaces its entry in trust.json."""

import argparse
import codecs
import json
import random
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from common import Figures, job_of
from marks import codiesp_marks, cuad_marks

from longdoc import Classifier
from longdoc.config.settings import Job
from longdoc.data.corpus import Corpus, Document, Task
from longdoc.data.words import WORDS
from longdoc.inference.suggestions import suggest
from longdoc.results import Row, metrics
from longdoc.results.review import HeldOut
from longdoc.sweeps.job import corpus_of
from longdoc.training.base import TrainingData, Workspace
from longdoc.training.fit import Fitted, fit

RESULTS = Path(__file__).with_suffix(".json")
SEEDS = range(3)


@cache
def corpus(name: str, scale: str) -> tuple[Corpus, int | None]:
    """With the words of a document that the scale reads."""
    job = job_of(f"dataset={name}", f"scale={scale}", "method.tier=sparse")
    return corpus_of(job), job.scale.max_words


@cache
def sparse_job() -> Job:
    return job_of("method.tier=sparse", "method.time_limit=1h")


def trained(task: Task, documents: Sequence[Document], max_words: int | None) -> tuple[Classifier, Fitted]:
    with tempfile.TemporaryDirectory() as scratch:
        fitted = fit(TrainingData(task, documents, [], max_words), sparse_job(), Workspace(*[Path(scratch)] * 3))
    return Classifier(replace(fitted.saved, max_words=max_words)), fitted


def rows_of(classifier: Classifier, documents: Sequence[Document], **options: float) -> list[Row]:
    return [row for row, _ in classifier.stream(documents, **options)]


def flagged(classifier: Classifier, texts: Sequence[str]) -> float:
    return float(np.mean([row["unfamiliar"] for row in classifier.predict(texts)]))


def acceptance() -> Figures:
    figures = {}
    for name, other in (("newsgroups", "arabic_news"), ("arabic_news", "newsgroups")):
        data, max_words = corpus(name, "small")
        classifier, _ = trained(data.task, data.train + data.validation, max_words)
        texts, rng = [one.text for one in data.test], random.Random(0)
        strange = {
            "ordinary": texts,
            other: [one.text for one in corpus(other, "small")[0].test],
            "codiesp": [one.text for one in corpus("codiesp", "full")[0].test],
            "letters shuffled": ["".join(rng.sample(text, len(text))) for text in texts],
            "UTF-16 as cp1252": [text.encode("utf-16-le").decode("cp1252", "replace") for text in texts],
            "ROT13 or mojibake": [codecs.encode(text, "rot13").encode().decode("cp1252", "replace") for text in texts],
        }
        figures[name] = {"unfamiliar": {kind: flagged(classifier, some) for kind, some in strange.items()}}
        for accuracy in (0.9, 0.95, 0.98):
            rows = rows_of(classifier, data.test, accuracy=accuracy)
            right = [row["prediction"] == row["label"] for row in rows if row["accepted"]]
            figures[name][accuracy] = {
                "expected": classifier.acceptance(accuracy).share,
                "accepted": len(right) / len(rows),
                "right": np.mean(right) if right else None,
            }
    return figures


def unseen_class() -> Figures:
    figures = {}
    for name in ("arabic_news", "newsgroups"):
        (data, max_words), shares = corpus(name, "small"), []
        for label in data.task.classes:
            task = replace(data.task, classes=tuple(one for one in data.task.classes if one != label))
            known = [one for one in data.train + data.validation if one.labels != (label,)]
            rows = rows_of(trained(task, known, max_words)[0], data.test)
            shares.append([np.mean([r["unfamiliar"] for r in rows if (r["label"] == label) == new]) for new in (1, 0)])
        unseen, ordinary = np.transpose(shares)
        figures[name] = {
            "mean": unseen.mean(),
            "least": unseen.min(),
            "most": unseen.max(),
            "ordinary": ordinary.mean(),
        }
    return figures


def evidence() -> Figures:
    """Of rightly predicted labels: how often the top passage overlaps a marked one, and a random one of its length."""
    figures, rng = {}, random.Random(0)
    for name, marks_of in (("cuad", cuad_marks), ("codiesp", codiesp_marks)):
        data, _ = corpus(name, "full")
        classifier, marks, seconds = trained(data.task, data.train + data.validation, None)[0], marks_of(data.test), []
        for count in (1, 0, 1):  # the first warms up
            started, rows = time.process_time(), rows_of(classifier, data.test, evidence=count)
            seconds.append(time.process_time() - started)
        top, chance, words = [], [], []
        for document, row in zip(data.test, rows, strict=True):
            for passage in (one for one in row["evidence"] if one["label"] in row["label"]):
                size, marked = passage["end"] - passage["start"], marks.get((document.id, passage["label"]), [])
                starts = passage["start"], *(rng.randint(0, len(document.text) - size) for _ in range(20))
                hits = [any(start < last and first < start + size for first, last in marked) for start in starts]
                top, chance, words = [*top, hits[0]], chance + hits[1:], [*words, WORDS.count(passage["text"])]
        figures[name] = {
            "labels": len(top),
            "top passage": np.mean(top),
            "random passage": np.mean(chance),
            "mean words": np.mean(words),
            "most words": max(words),
            "time over the prediction's": seconds[2] / seconds[1] - 1,
        }
    return figures


def review() -> Figures:
    """Of 25 wrong labels planted among 500, how many are among the first 30."""
    figures = {}
    for name, classes in (("newsgroups", 4), ("newsgroups", 20), ("arabic_news", 6), ("movie_reviews", 2)):
        data, found = corpus(name, "full")[0], []
        for rng in map(random.Random, SEEDS):
            task = replace(data.task, classes=tuple(sorted(rng.sample(data.task.classes, classes))))
            documents = rng.sample([one for one in data.train if one.labels[0] in task.classes], 500)
            for row, one in enumerate(documents[:25]):
                documents[row] = replace(one, labels=(rng.choice([c for c in task.classes if c not in one.labels]),))
            fitted = trained(task, documents, 1000)[1]
            probabilities = fitted.saved.calibrator.probabilities(fitted.trained.logits)
            first = HeldOut(task, range(500), fitted.held_out[0], probabilities).doubtful()[:30]
            found.append(sum(row["id"] < 25 for row in first))
        figures[f"{name}, {classes} classes"] = found
    return figures


def suggestions() -> Figures:
    """The labels with which `suggest` reaches the macro F1 that random choice has after the last round."""
    figures = {}
    for name, step in (("arabic_news", 60), ("movie_reviews", 60), ("newsgroups", 120)):
        data, sizes = corpus(name, "full")[0], step * np.arange(1, 7)
        curves = np.mean([_labelling(data, sizes, random.Random(seed)) for seed in SEEDS], axis=0)
        needed = float(np.interp(curves[0, -1], np.maximum.accumulate(curves[1]), sizes, right=np.nan))
        figures[name] = {
            "labels": sizes.tolist(),
            "random": curves[0].tolist(),
            "suggested": curves[1].tolist(),
            "saved": None if np.isnan(needed) else 1 - needed / sizes[-1],
        }
    return figures


def _labelling(data: Corpus, sizes: np.ndarray, rng: random.Random) -> list[list[float]]:
    """Both ways start from the same documents. All of them are cut to 400 words, to save time."""
    pool, test = (
        [replace(one, text=WORDS.first(one.text, 400)) for one in rng.sample(side, min(size, len(side)))]
        for side, size in ((data.train, 2000), (data.test, 600))
    )

    def scored(documents: Sequence[Document]) -> tuple[Classifier, float]:
        classifier = trained(data.task, documents, None)[0]
        answers = metrics.truth_and_predictions(rows_of(classifier, test), data.task)
        return classifier, metrics.macro_f1(*answers, data.task)

    labelled, suggested = pool[: sizes[0]], []
    for size in sizes:
        classifier, score = scored(labelled)
        suggested.append(score)
        if size < sizes[-1]:
            chosen = {row["id"] for row, _ in suggest(classifier, pool, int(sizes[0]))}
            labelled = labelled + [one for one in pool if one.id in chosen]
    return [[suggested[0], *(scored(pool[:size])[1] for size in sizes[1:])], suggested]


def main() -> None:
    parts = {part.__name__: part for part in (acceptance, evidence, review, suggestions, unseen_class)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} (default: all)")
    for name in parser.parse_args().parts or parts:
        figures = json.loads(json.dumps(parts[name]()), parse_float=lambda number: round(float(number), 3))
        print(name, figures, flush=True)
        earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(earlier | {name: figures}, indent=1) + "\n")


if __name__ == "__main__":
    main()
