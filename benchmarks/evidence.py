"""Measure a run's evidence on its test documents: does the top passage matter, and on `demo`, is it the clue?"""

import argparse
import random
from pathlib import Path

import numpy as np
from common import job_in
from scipy import stats

from longdoc import Classifier
from longdoc.data.corpora.demo import clue_spans
from longdoc.sweeps.job import at_scale, corpus_of

EVERY_PASSAGE = 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a single-label run")
    parser.add_argument("--documents", type=int, default=100)
    options = parser.parse_args()
    job = job_in(options.run)
    classifier, rng, test = at_scale(job, Classifier.load(options.run)), random.Random(0), corpus_of(job).test
    documents = rng.sample(test, min(options.documents, len(test)))
    rows = list(classifier.stream(documents, evidence=EVERY_PASSAGE))

    if job.dataset["name"] == "demo":
        clues = clue_spans(job.dataset["seed"])
        right = [(row["evidence"][0], *clues[row["id"]]) for row, _ in rows if row["prediction"] == row["label"]]
        held = np.array(
            [(min(top["end"], end) - max(top["start"], start)) / (end - start) for top, start, end in right]
        )
        print(f"{len(held)} right predictions. The top passage holds some of the clue in {(held > 0).mean():.0%},")
        print(f"at least half of it in {(held >= 0.5).mean():.0%}, and all of it in {(held == 1).mean():.0%}.")
        return

    drops = []
    for row, text in rows:
        if len(row["evidence"]) > 2:
            removed = row["evidence"][0], rng.choice(row["evidence"])
            read = classifier.saved.word_rules.first(text, job.scale.max_words)  # so no unread text takes its place
            after = classifier.predict([read[: one["start"]] + read[one["end"] :] for one in removed])
            label = row["prediction"]
            drops.append([row["probabilities"][label] - one["probabilities"][label] for one in after])
    top, chance = np.array(drops).T
    print(f"{len(top)} documents of three passages or more. The probability falls by {top.mean():.3f} without the top")
    print(
        f"passage, and by {chance.mean():.3f} without a random one (paired p = {stats.ttest_rel(top, chance)[1]:.1g})."
    )


if __name__ == "__main__":
    main()
