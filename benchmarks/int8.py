"""What `--precision int8` costs on the test documents of finished runs: `python benchmarks/int8.py RUN...`."""

import json
import sys
from pathlib import Path

import numpy as np
from common import job_in, probabilities

from longdoc import Classifier
from longdoc.results import metrics
from longdoc.sweeps.job import at_scale, corpus_of

for run in map(Path, sys.argv[1:]):
    job = job_in(run)
    classifier, documents = at_scale(job, Classifier.load(run, device="cpu", precision="int8")), corpus_of(job).test
    quick = [row for row, _ in classifier.stream(documents)]
    alone = [row for row, _ in classifier.stream(documents[:32], batch_size=1)]
    with (run / "predictions.jsonl").open(encoding="utf-8") as lines:
        exact = [json.loads(line) for line in lines]
    before, after = (
        100 * metrics.metrics(*metrics.truth_and_predictions(rows, classifier.task), classifier.task)["macro_f1"]
        for rows in (exact, quick)
    )
    changed = sum(one["prediction"] != other["prediction"] for one, other in zip(exact, quick, strict=True))
    batch = np.abs(probabilities(alone) - probabilities(quick[:32])).max()
    print(
        f"{run.name}: macro F1 {before:.2f}, and {after:.2f} in int8. {changed} of {len(quick)} predictions change. "
        f"A probability moves by up to {batch:.0e} with its batch."
    )
