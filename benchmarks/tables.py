"""Rebuild the docs' tables and plots from the runs in multirun/reference. Run it from the repository's root.

A table stands between a line `<!-- table: NAME -->` and a line `<!-- end -->`.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from reference import BASELINES, DATASETS, FIVE, REFERENCE, STUDIES

from longdoc.config.composer import Composer
from longdoc.results import duration
from longdoc.results.report import plots
from longdoc.results.report.comparison import ComparedMethod, Comparison, compare
from longdoc.results.report.runs import Run, find_runs
from longdoc.results.report.tables import markdown_table
from longdoc.results.report.wording import hardware_tag
from longdoc.results.statistics import Scores, difference_interval

DOCS = Path("docs")
OF_PAPERS, AUTO = tuple(FIVE.split(",")), ("auto_sparse", "auto_frozen", "auto")
METHODS = (*BASELINES.split(","), *OF_PAPERS)
TRAINERS = {
    "hf_trainer": "The Trainer",
    "truncation": "longdoc",
    "half_frozen": "longdoc, half frozen",
    "two_thirds_frozen": "longdoc, two thirds frozen",
}


def name_of(method: str, fusion: str | None) -> str:
    return f"{method}/{fusion}" if method == "fusion" and fusion != "average" else method


@cache
def names_in(experiment: str) -> tuple[str, ...]:
    jobs = (point.settings for point in Composer().grid([f"experiment={experiment}"], sweeping=True))
    return tuple(dict.fromkeys(name_of(job["method"]["name"], job["fusion"]["name"]) for job in jobs))


@cache
def runs_in(folder: str) -> list[Run]:
    return find_runs([REFERENCE / folder]).runs if any((REFERENCE / folder).glob("*/result.json")) else []


def runs_on(dataset: str, folder: str) -> list[Run]:
    return [run for run in runs_in(folder) if (run.result.dataset, run.result.scale) == (dataset, "small")]


@cache
def compared(folder: str, names: tuple[str, ...]) -> Comparison | None:
    """A table of all methods takes their defaults. A data set's own folder holds the runs with the papers' choices."""
    if set(METHODS) <= set(names):
        runs = [run for run in runs_in(folder) if run.result.method not in OF_PAPERS]
        runs += runs_on(folder, "defaults") + runs_on(folder, "auto")
    else:  # a variant has one seed, and is set against the run with the same seed
        runs = [run for run in runs_in(folder) if run.result.seed == 1]
    runs = [run for run in runs if name_of(run.result.method, run.result.fusion) in names]
    return compare(folder, runs, margin=0.02, level=0.05) if runs else None


def rows_of(folder: str, names: tuple[str, ...]) -> dict[str, ComparedMethod]:
    """The best on validation first."""
    comparison = compared(folder, names)
    return {name_of(row.result.method, row.result.fusion): row for row in (comparison.rows if comparison else ())}


def points(score: float, sign: str = "") -> str:
    return f"{100 * score:{sign}.1f}"


def with_spread(scores: Scores) -> str:
    return points(scores.mean) + ("" if scores.spread is None else f" ± {points(scores.spread)}")


def paired(scores: Scores | None, baseline: Scores | None) -> str:
    if scores is None or baseline is None or scores is baseline:
        return ""
    interval = difference_interval(scores, baseline, 0.05, comparisons=1, candidates=1)
    return f"{points(interval.estimate, '+')} ({points(interval.low, '+')} to {points(interval.high, '+')})"


def conditions(comparison: Comparison) -> str:
    rows = comparison.rows
    sizes, words = rows[0].result.data.documents, rows[0].runs[0].settings["scale.max_words"]
    encoders = " and ".join(sorted({f"`{row.result.encoder}`" for row in rows if row.result.encoder}))
    machines = " or ".join(dict.fromkeys(f"{row.hardware}{hardware_tag(comparison, row)}" for row in rows))
    length = f"cut to {words:,} words" if words else "read whole"
    return (
        f"`{rows[0].result.dataset}` at scale `{rows[0].result.scale}`: {sizes.train:,} training, {sizes.validation:,} "
        f"validation and {sizes.test:,} test documents, {length}. Encoder {encoders}, on {machines}. "
        "These figures are not comparable with published ones."
    )


def study(folder: str, names: tuple[str, ...], baseline: str, ranked: bool = False) -> str:
    rows, comparison = rows_of(folder, names), compared(folder, names)
    if not comparison:
        return f"`{folder}` has not been run."
    cells = [["Method", "Seeds", "Validation", "Test", f"Difference from {baseline}", "Training", "Prediction"]]
    for place, name in enumerate(rows if ranked else [name for name in names if name in rows], 1):
        row = rows[name]
        searched = f" ({row.search[0].searched})" if len(row.search) > 1 else ""
        difference = paired(row.scores, rows[baseline].scores if baseline in rows else None)
        scores = points(row.validation), with_spread(row.scores), difference
        costs = duration(row.cost.train_seconds) + hardware_tag(comparison, row), duration(row.cost.predict_seconds)
        cells.append([f"{place}. " * ranked + name + searched, str(len(row.runs)), *scores, *costs])
    lacking = ", ".join(f"`{name}`" for name in names if name not in rows)
    return f"{conditions(comparison)}\n\n{markdown_table(cells)}" + f"\n\nNot run: {lacking}." * bool(lacking)


def averaged(rows: Sequence[ComparedMethod]) -> Scores:
    """The mean over data sets, with the documents of each resampled."""
    scores = [row.scores for row in rows]
    resampled = np.mean([one.resampled for one in scores], axis=0)
    return Scores(np.array([fmean(one.mean for one in scores)]), resampled, sum(one.documents for one in scores))


def overview(names: tuple[str, ...]) -> str:
    tables = [rows_of(dataset, names) for dataset in DATASETS]
    complete = [name for name in names if all(name in rows for rows in tables)]
    means = {name: averaged([rows[name] for rows in tables]) for name in complete}
    cells = [["Method", *DATASETS, "Mean", "Difference from hybrid"]]
    for name in names:
        scores = [points(rows[name].scores.mean) if name in rows else "not run" for rows in tables]
        mean = points(means[name].mean) if name in means else ""
        cells.append([name, *scores, mean, paired(means.get(name), means.get("hybrid"))])
    return markdown_table(cells)


def methods(dataset: str) -> str:
    names = ("auto", *METHODS)
    table = f"### {dataset}\n\n{study(dataset, names, 'hybrid', ranked=True)}"
    if not (comparison := compared(dataset, names)) or len(comparison.hardware) > 1:  # times on one axis would mislead
        return table
    path = DOCS / "plots" / f"{dataset}.svg"
    path.parent.mkdir(exist_ok=True)
    path.write_text(plots.cost_plot(comparison, "train_seconds", comparison.hardware[0]).svg, encoding="utf-8")
    return f"{table}\n\n![Test macro F1 against training time, numbered as in the table](plots/{path.name})"


def papers() -> str:
    """Seed 1 of each method with its paper's choices, and what the same seed gains from the defaults."""
    cells = [["Data set", "Method", "Paper's choices", "Defaults", "Gain", "Defaults less truncation"]]
    for dataset in STUDIES["papers"][1]:
        earlier = rows_of(dataset, (*OF_PAPERS, "truncation"))
        latest = {run.result.method: run for run in runs_on(dataset, "defaults") if run.result.seed == 1}
        for method in OF_PAPERS:
            old, gains = earlier[method].scores, ["not run", "", ""]
            if method in latest:
                (new,) = (row.scores for row in compare(dataset, [latest[method]], margin=0.02, level=0.05).rows)
                gains = [points(new.mean), paired(new, old), paired(new, earlier["truncation"].scores)]
            cells.append([dataset, method, points(old.mean), *gains])
    return markdown_table(cells)


def trainer() -> str:
    """Truncation with and without frozen layers, beside the Hugging Face Trainer."""
    cells = [["Data set", "Trained by", "Seeds", "Test", "Difference from the Trainer", "Training", "Faster"]]
    for dataset in DATASETS:
        if runs := runs_on(dataset, "trainer"):
            rows = {row.result.method: row for row in compare(dataset, runs, margin=0.02, level=0.05).rows}
            peer = rows["hf_trainer"]
            for name, wording in TRAINERS.items():
                row, seconds = rows[name], rows[name].cost.train_seconds
                scores = with_spread(row.scores), paired(row.scores, peer.scores)
                faster = "" if row is peer else f"{peer.cost.train_seconds / seconds:.1f}"
                cells.append([dataset, wording, str(len(row.runs)), *scores, f"{seconds:.0f} s", faster])
    return markdown_table(cells)


def auto(scale: str) -> str:
    cells = [["Data set", "Labelled documents", "Last tier allowed", "Test", "Training", "Memory"]]
    results = [run.result for run in runs_in("auto") if run.result.scale == scale]
    for result in sorted(results, key=lambda one: (one.dataset, AUTO.index(one.method))):
        sizes, cost = result.data.documents, result.cost
        facts = result.dataset, f"{sizes.train + sizes.validation:,}", result.settings["method"]["tier"]
        costs = duration(cost.train_seconds), f"{cost.peak_memory_mb / 1024:.1f} GB"
        cells.append([*facts, points(result.test.macro_f1), *costs])
    return markdown_table(cells)


def linear_floor() -> str:
    scores = {run.result.dataset: points(run.result.test.macro_f1) for run in runs_in("linear")}
    return markdown_table([list(DATASETS), [scores.get(dataset, "not run") for dataset in DATASETS]])


TABLES = {
    "overview": lambda: overview((*AUTO, *METHODS)),
    "hybrid_overview": lambda: overview(names_in("hybrid_study")),
    "methods": lambda: "\n\n".join(map(methods, DATASETS)),
    "fusion": lambda: study("newsgroups", names_in("fusion_study"), "truncation"),
    "characters": lambda: study("characters", ("truncation", "fusion", "fusion_of_characters"), "fusion"),
    "papers": papers,
    "contracts": lambda: study("cuad", ("auto", "hybrid", "linear", "truncation"), "hybrid"),
    "trainer": trainer,
    "auto_small": lambda: auto("small"),
    "auto_full": lambda: auto("full"),
    "linear": linear_floor,
}

if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        marked = r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)"
        text = page.read_text(encoding="utf-8")
        text = re.sub(marked, lambda found: f"{found[1]}{TABLES[found[2]]()}\n{found[3]}", text, flags=re.DOTALL)
        page.write_text(text, encoding="utf-8")
