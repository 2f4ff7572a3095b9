"""From the points of a grid to distinct, checked jobs, each with its folder. Nothing is trained or written here."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from longdoc.config.composer import Point
from longdoc.config.settings import Job
from longdoc.data.corpus import Corpus, title_of
from longdoc.data.loading import fold_corpora
from longdoc.errors import LongdocError, MissingData
from longdoc.storage import digest
from longdoc.sweeps.job import corpus_of
from longdoc.sweeps.run_folder import RunFolder, identity, saved_config
from longdoc.training.base import configured_method
from longdoc.training.fit import check
from longdoc.training.tracking import check_project, choose_mode
from longdoc.training.trainer_settings import TrainerSettings

logger = logging.getLogger(__name__)

SHARED_STAGES = ".stages"


@dataclass(frozen=True)
class Plan:
    runs: list[RunFolder]
    output: Path
    corpus: Corpus  # that of the last job, so that a single run need not load it again
    left_out: list[str]  # an experiment's data sets that the user lacks


def plan(points: Sequence[Point], jobs: Sequence[Job], sweeping: bool, encoders: dict[str, str]) -> Plan:
    output = jobs[0].output
    if sweeping and (output.is_file() or (output / "config.yaml").exists()):
        raise LongdocError(f"{output} is a file or a single run's folder. Choose another output for the sweep.")
    corpora: dict[str, Corpus] = {}
    missing: dict[str, MissingData] = {}
    runs: dict[str, RunFolder] = {}
    notices: dict[str, None] = {}
    earlier = {path.parent: saved_config(path.parent) for path in output.glob("*/config.yaml")} if sweeping else {}
    for point, job in zip(points, jobs, strict=True):
        method = configured_method(job)
        TrainerSettings.of(job)
        check_project(job.wandb.project)
        if job.wandb.mode == "online":
            choose_mode("online")  # refuses it without a login
        unused = method.unused_keys(job)

        key = digest([job.dataset, job.scale.model_dump()])
        if key not in corpora and job.dataset["name"] not in missing:
            try:
                corpora[key] = _announced(corpus_of(job), job)
            except MissingData as error:
                if "dataset" in point.typed:
                    raise
                missing[job.dataset["name"]] = error
        if key not in corpora:
            continue
        corpus = corpora[key]
        job = job.with_encoder(corpus.task.language, encoders)
        check(job, corpus.task.multilabel)
        if not sweeping:
            encoder = f" with encoder={job.encoder.label}" if "encoder" not in unused else ""
            logger.info("Using method=%s%s. The language is %s.", job.method["name"], encoder, corpus.task.language)

        for typed in point.typed:
            if typed in point.lacking or typed in unused or typed.partition(".")[0] in unused:
                notices[f"{typed} does not apply to {_owner(job, typed)}, and is ignored there."] = None
        mark = digest([identity(job), corpus.fingerprints])
        changes: dict[str, Any] = {"output": output / f"{_name(job)}-{mark[:8]}" if sweeping else output}
        if sweeping and not job.wandb.group:
            changes["wandb"] = job.wandb.model_copy(update={"group": output.resolve().name})
        run = RunFolder(job.model_copy(update=changes), corpus.fingerprints)
        runs.setdefault(mark, _in_earlier_folder(run, earlier) if sweeping else run)
    if not runs:
        raise LongdocError("\n".join(map(str, missing.values())))
    for notice in [*notices, *(f"{name} is left out. {reason}" for name, reason in missing.items())]:
        logger.warning("Notice: %s", notice)
    for run in runs.values():
        run.result()  # refuses a folder that belongs to another job
    return Plan(_sharing(list(runs.values()), output / SHARED_STAGES), output, corpus, list(missing))


def _in_earlier_folder(run: RunFolder, earlier: dict[Path, Any]) -> RunFolder:
    """A release with other settings gave the same job another hash, so its folder is known by its contents."""
    if run.job.output not in earlier:
        stem = run.job.output.name.rpartition("-")[0]
        for folder, saved in earlier.items():
            if folder.name.rpartition("-")[0] == stem and saved and not run.differences(saved):
                return replace(run, job=run.job.model_copy(update={"output": folder}))
    return run


def _sharing(runs: list[RunFolder], folder: Path) -> list[RunFolder]:
    """A job with nothing to share keeps its stages to itself, so they go as soon as it ends."""
    users = Counter(run.stages_key for run in runs)
    return [replace(run, shared_stages=folder / run.stages_key) if users[run.stages_key] > 1 else run for run in runs]


def _announced(corpus: Corpus, job: Job) -> Corpus:
    kind = "labels, several to a document" if corpus.task.multilabel else "classes"
    sizes = (
        f"{len(corpus.train):,} training, {len(corpus.validation):,} validation and {len(corpus.test):,} test documents"
    )
    if job.dataset.get("folds"):  # this also refuses a fold that cannot be trained
        sizes = f"{len(corpus.test):,} documents in {len(fold_corpora(corpus, job.dataset))} folds"
    elif not corpus.test:
        sizes = f"{len(corpus.train) + len(corpus.validation):,} documents, with no test split"
    logger.info("%s: %s; %d %s.", title_of(corpus.name), sizes, len(corpus.task.classes), kind)
    for note in corpus.notes:
        logger.info("%s", note)
    return corpus


def _owner(job: Job, key: str) -> str:
    group = key.partition(".")[0]
    if group == "dataset" or (group == "fusion" and "fusion" in identity(job)):
        return f"{group}={getattr(job, group)['name']}"
    return f"method={job.method['name']}"


def _name(job: Job) -> str:
    rule = job.fusion["name"] if "fusion" in identity(job) else None
    parts = job.dataset["name"], job.method["name"], rule, f"seed{job.seed}"
    return re.sub(r"[^\w-]", "_", "-".join(str(part)[:40] for part in parts if part))
