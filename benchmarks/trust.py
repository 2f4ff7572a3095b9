"""Measure what docs/trust.md reports."""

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
from longdoc.config.composer import Composer
from longdoc.data.corpus import Corpus, Document, Task
from longdoc.data.words import WORDS
from longdoc.results import Row, metrics
from longdoc.results.review import HeldOut
from longdoc.sweeps.job import corpus_of
from longdoc.training.base import TrainingData, Workspace
from longdoc.training.fit import Fitted, fit

SEEDS = range(3)


@cache
def corpus(name: str, scale: str) -> tuple[Corpus, int | None]:
    """With the words of a document that the scale reads."""
    job = job_of(f"dataset={name}", f"scale={scale}", "method.tier=sparse")
    return corpus_of(job), job.scale.max_words


def trained(task: Task, documents: Sequence[Document], max_words: int | None, tier: str) -> tuple[Classifier, Fitted]:
    job = job_of(f"method.tier={tier}", "method.time_limit=1h").with_encoder(task.language, Composer().encoders())
    with tempfile.TemporaryDirectory() as scratch:
        fitted = fit(TrainingData(task, documents, [], max_words), job, Workspace(*[Path(scratch)] * 3))
    return Classifier(replace(fitted.saved, max_words=max_words)), fitted


def rows_of(classifier: Classifier, documents: Sequence[Document], **options: float) -> list[Row]:
    return [row for row, _ in classifier.stream(documents, **options)]


def flagged(classifier: Classifier, texts: Sequence[str]) -> float:
    return float(np.mean([row["unfamiliar"] for row in classifier.predict(texts)]))


def acceptance(name: str, tier: str) -> Figures:
    data, max_words = corpus(name, "small")
    classifier, _ = trained(data.task, data.train + data.validation, max_words, tier)
    texts, rng = [one.text for one in data.test], random.Random(0)
    other = "arabic_news" if name == "newsgroups" else "newsgroups"
    strange = {
        "ordinary": texts,
        other: [one.text for one in corpus(other, "small")[0].test],
        "codiesp": [one.text for one in corpus("codiesp", "full")[0].test],
        "letters shuffled": ["".join(rng.sample(text, len(text))) for text in texts],
        "UTF-16 as cp1252": [text.encode("utf-16-le").decode("cp1252", "replace") for text in texts],
        "ROT13 or mojibake": [codecs.encode(text, "rot13").encode().decode("cp1252", "replace") for text in texts],
    }
    # With an encoder these would take longer than all the rest, and their words alone flag them.
    kinds = strange if tier == "sparse" else ["ordinary"]
    figures: Figures = {"unfamiliar": {kind: flagged(classifier, strange[kind]) for kind in kinds}}
    for accuracy in (0.9, 0.95, 0.98):
        rows = rows_of(classifier, data.test, accuracy=accuracy)
        right = [row["prediction"] == row["label"] for row in rows if row["accepted"]]
        figures[str(accuracy)] = {
            "expected": classifier.acceptance(accuracy).share,
            "accepted": len(right) / len(rows),
            "right": np.mean(right) if right else None,
            "labels needed": classifier.acceptance(accuracy).labels_needed,
        }
    return figures


def unseen_class(name: str, tier: str) -> Figures:
    """With each class left out of training in turn: the share of it that is flagged, and that is accepted at 90%."""
    (data, max_words), shares = corpus(name, "small"), {}
    for label in data.task.classes:
        task = replace(data.task, classes=tuple(one for one in data.task.classes if one != label))
        known = [one for one in data.train + data.validation if one.labels != (label,)]
        rows = rows_of(trained(task, known, max_words, tier)[0], data.test, accuracy=0.9)
        new, flags, accepted = np.transpose([(r["label"] == label, r["unfamiliar"], r["accepted"]) for r in rows])
        shares[label] = flags[new].mean(), flags[~new].mean(), accepted[new].mean()
    means = zip(("flagged", "ordinary flagged", "accepted"), np.mean(list(shares.values()), axis=0), strict=True)
    return dict(means) | {"flagged by class": {label: own[0] for label, own in shares.items()}}


def evidence(name: str, tier: str) -> Figures:
    """Of rightly predicted labels: how often the top passage overlaps a marked one, and a random one of its length."""
    data, rng, seconds = corpus(name, "full")[0], random.Random(0), []
    classifier = trained(data.task, data.train + data.validation, None, tier)[0]
    marks = {"cuad": cuad_marks, "codiesp": codiesp_marks}[name](data.test)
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
    return {
        "labels": len(top),
        "top passage": np.mean(top),
        "random passage": np.mean(chance),
        "mean words": np.mean(words),
        "most words": max(words),
        "time over the prediction's": seconds[2] / seconds[1] - 1,
    }


def review(name: str, tier: str) -> Figures:
    """Of 25 wrong labels planted among 500, how many are among the first 30."""
    data, figures = corpus(name, "full")[0], {}
    for classes in [4] * (len(data.task.classes) > 10) + [len(data.task.classes)]:
        found = []
        for rng in map(random.Random, SEEDS):
            task = replace(data.task, classes=tuple(sorted(rng.sample(data.task.classes, classes))))
            documents = rng.sample([one for one in data.train if one.labels[0] in task.classes], 500)
            for row, one in enumerate(documents[:25]):
                documents[row] = replace(one, labels=(rng.choice([c for c in task.classes if c not in one.labels]),))
            fitted = trained(task, documents, 1000, tier)[1]
            probabilities = fitted.saved.calibrator.probabilities(fitted.trained.logits)
            doubtful = HeldOut(task, range(500), fitted.held_out[0], probabilities).doubtful()
            found.append(sum(row["id"] < 25 for row in doubtful[:30]))
        figures[f"{classes} classes"] = found
    return figures


def suggestions(name: str, tier: str) -> Figures:
    """The labels with which `suggest` reaches the macro F1 that random choice has after the last round."""
    data = corpus(name, "full")[0]
    sizes = (120 if len(data.task.classes) > 10 else 60) * np.arange(1, 7)
    curves = np.mean([_labelling(data, tier, sizes, random.Random(seed)) for seed in SEEDS], axis=0)
    needed = float(np.interp(curves[0, -1], np.maximum.accumulate(curves[1]), sizes, right=np.nan))
    return {
        "labels": sizes.tolist(),
        "random": curves[0].tolist(),
        "suggested": curves[1].tolist(),
        "saved": None if np.isnan(needed) else 1 - needed / sizes[-1],
    }


def _labelling(data: Corpus, tier: str, sizes: np.ndarray, rng: random.Random) -> list[list[float]]:
    """Both ways start from the same documents. All of them are cut to 400 words, to save time."""
    pool, test = (
        [replace(one, text=WORDS.first(one.text, 400)) for one in rng.sample(side, min(size, len(side)))]
        for side, size in ((data.train, 2000), (data.test, 600))
    )

    def scored(documents: Sequence[Document]) -> tuple[Classifier, float]:
        classifier = trained(data.task, documents, None, tier)[0]
        answers = metrics.truth_and_predictions(rows_of(classifier, test), data.task)
        return classifier, metrics.macro_f1(*answers, data.task)

    labelled, suggested = pool[: sizes[0]], []
    for size in sizes:
        classifier, score = scored(labelled)
        suggested.append(score)
        if size < sizes[-1]:
            chosen = classifier.suggest([one.text for one in pool], int(sizes[0]))
            labelled = labelled + [pool[int(row["id"])] for row in chosen]
    return [[suggested[0], *(scored(pool[:size])[1] for size in sizes[1:])], suggested]


_NEWS = ("arabic_news", "newsgroups")
PARTS = {
    "acceptance": (acceptance, _NEWS),
    "unseen_class": (unseen_class, _NEWS),
    "evidence": (evidence, ("cuad", "codiesp")),
    "review": (review, (*_NEWS, "movie_reviews")),
    "suggestions": (suggestions, (*_NEWS, "movie_reviews")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--dataset", help="measure on this one alone")
    parser.add_argument("--tier", choices=["sparse", "frozen"], default="sparse", help="as method.tier")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part called {unknown.pop()}.")
    for part in options.parts or PARTS:
        measure, names = PARTS[part]
        for name in (one for one in names if options.dataset in (None, one)):
            exact, title = json.dumps(measure(name, options.tier)), f"{part}, {name}, {options.tier}"
            figures = json.loads(exact, parse_float=lambda number: round(float(number), 3))
            print(title, figures, flush=True)


if __name__ == "__main__":
    main()
