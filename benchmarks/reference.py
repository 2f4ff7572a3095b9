"""Run the studies behind the docs' figures, into multirun/reference. Finished jobs are skipped, and others resume.

`python benchmarks/reference.py STUDY [DATASET...]` runs one. `python benchmarks/tables.py` then rebuilds the docs.
"""

import argparse
import json
from pathlib import Path

from longdoc import run
from longdoc.storage import write_text

BENCHMARKS = Path(__file__).parent
REFERENCE = Path("multirun/reference")
DATASETS = ("newsgroups", "ecthr", "ecthr_articles", "arabic_news")
SMALL = "scale=small train.epochs=3"  # 3 is the default here too; saying so lets the studies share their runs
SPARSE = "method.tier=sparse method.name=auto_sparse"
POSTS = "scale=small scale.train=400 scale.validation=100 scale.test=500 scale.max_words=80 train.epochs=2"
OPENINGS = "scale=small scale.train=400 scale.validation=100 scale.test=500 scale.max_words=120 train.epochs=3"
# The papers' own choices, in place of the defaults. A method ignores those that it lacks.
PAPERS = "method.pooling=mean method.rounds=1 method.held_out=0.2 method.opening=0.0"
BASELINES = "linear,hybrid,truncation,longformer"
FIVE = "sentence_aggregation,key_sentence,robert,tobert,fusion"

# Each study's overrides, its data sets, and a folder where it does not use the data set's own.
STUDIES = {
    "baselines": (f"method={BASELINES} {SMALL}", DATASETS, None),
    "seeds": (f"method={BASELINES} seed=1,2,3 {SMALL}", ["ecthr"], None),
    "defaults": (f"method={FIVE} {SMALL}", DATASETS, "defaults"),
    "papers": (f"method={FIVE} {PAPERS} {SMALL}", ["newsgroups", "ecthr", "arabic_news"], None),
    "hybrid": (f"experiment=hybrid_study {SMALL}", DATASETS, None),
    "fusion": (f"experiment=fusion_study {SMALL}", ["newsgroups"], None),
    "contracts": ("method=auto,linear,hybrid,truncation encoder=minilm", ["cuad"], None),
    "trainer": (f"experiment=trainer seed=1,2,3 {OPENINGS}", ["newsgroups", "ecthr"], "trainer"),
    "characters": (f"experiment=characters {PAPERS} {POSTS}", ["newsgroups"], "characters"),
    "dropout": (f"method=truncation encoder.attention_dropout=0.0,0.1 seed=1,2,3 {POSTS}", ["newsgroups"], "dropout"),
    "linear": ("method=linear", DATASETS, "linear"),
    "sparse": (f"scale=small {SPARSE}", DATASETS, "auto"),
    "frozen": ("scale=small method.tier=frozen method.name=auto_frozen method.time_limit=4m", DATASETS, "auto"),
    "auto": ("scale=small", DATASETS, "auto"),
    "sparse_full": (SPARSE, (*DATASETS, "codiesp"), "auto"),
    "cuad_folds": (f"{SPARSE} dataset.folds=5 method.time_limit=1h", ["cuad"], "auto"),
    "movie_reviews": (f"{SPARSE} dataset.folds=10 method.time_limit=1h", ["movie_reviews"], "auto"),
}


def slim(predictions: Path) -> None:
    """Without the probabilities, which no report reads, the file is small enough to commit."""
    with predictions.open(encoding="utf-8") as lines:
        rows = [{key: row[key] for key in ("id", "label", "prediction", "words")} for row in map(json.loads, lines)]
    write_text(predictions, "".join(f"{json.dumps(row, ensure_ascii=False, separators=(',', ':'))}\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("datasets", nargs="*", help="default: all of the study's")
    options = parser.parse_args()
    overrides, datasets, folder = STUDIES[options.study]
    for dataset in options.datasets or datasets:
        output = REFERENCE / (folder or dataset)
        own = f"dataset={dataset}", f"output={output}", "wandb.mode=disabled"
        try:
            run.main(["-m", "--config-dir", str(BENCHMARKS), *overrides.split(), *own])
        finally:
            for result in output.glob("*/result.json"):
                slim(result.with_name("predictions.jsonl"))


if __name__ == "__main__":
    main()
