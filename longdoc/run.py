"""Train and evaluate one job, or with -m a sweep: `python -m longdoc.run method=fusion dataset=ecthr`."""

import argparse
import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from longdoc.errors import LongdocError
from longdoc.process import as_command, import_from

if TYPE_CHECKING:
    from longdoc.config.composer import Composer, Search
    from longdoc.sweeps.planning import Plan
    from longdoc.sweeps.run_folder import RunFolder

logger = logging.getLogger("longdoc.run")

_EXAMPLES = """examples:
  longdoc run dataset.path=cases.csv method=robert output=runs/cases
  longdoc run -m experiment=compare dataset.path=cases.csv
  longdoc run -m dataset=ecthr,newsgroups method=fusion fusion=average,ties seed=1,2,3
  longdoc run -m hydra/sweeper=optuna method=robert 'train.lr=tag(log, interval(1e-5, 3e-4))'

The main keys are dataset, method, fusion, encoder, scale and experiment.
Add `--cfg job` to see all the others. docs/configuration.md explains them."""


def main(arguments: Sequence[str] | None = None) -> None:
    started = time.perf_counter()  # a time limit covers the imports and the reading too
    parser = argparse.ArgumentParser(
        "longdoc run",
        description="Train a method and score it on a test split. With -m, do so for many settings and compare them.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a setting, such as train.epochs=2")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the values given")
    add_config_dir(parser)
    parser.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the settings and stop")
    with as_command():
        launch(parser.parse_intermixed_args(arguments), started)


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    summary = "a folder with the YAML files of your own data sets, methods or experiments"
    parser.add_argument("-cd", "--config-dir", type=Path, action="append", default=[], metavar="FOLDER", help=summary)


def launch(options: argparse.Namespace, started: float) -> None:
    # Imports come as they are needed, so that a mistake is refused before the seconds that torch takes to load.
    import yaml

    from longdoc.config.composer import Composer
    from longdoc.config.settings import Job
    from longdoc.progress import show_notices
    from longdoc.storage import expanded, new_name

    show_notices()
    import_from(options.config_dir)
    composer = Composer(options.config_dir)
    axes = composer.axes(options.overrides, options.multirun)
    search = composer.search(axes)
    points = composer.corners(search) if search else composer.points(axes)
    if options.cfg:
        print(yaml.safe_dump_all([point.settings for point in points], sort_keys=False, allow_unicode=True), end="")
        return
    launcher = points[0].launcher
    sweeping = bool(options.multirun or len(points) > 1 or launcher or search)
    output = expanded(str(points[0].settings["output"] or Path("multirun" if sweeping else "runs", new_name())))
    jobs = [Job.checked(point.settings | {"output": output}) for point in points]

    from longdoc.sweeps.launcher import uses_trainer
    from longdoc.sweeps.planning import plan
    from longdoc.training.placement import Placement

    for job in () if launcher else filter(uses_trainer, jobs):  # a cluster's login node may have no GPU
        Placement.of(job)
    if search:
        _search(composer, search, jobs[0].output, launcher)
    elif sweeping:
        _sweep(plan(points, jobs, sweeping, composer.encoders()), launcher)
    else:
        _single(plan(points, jobs, sweeping, composer.encoders()), started)


def _single(planned: Plan, started: float) -> None:
    from longdoc.results.summary import format_result
    from longdoc.sweeps.job import run_job
    from longdoc.sweeps.launcher import run_jobs, uses_trainer

    run = planned.runs[0]
    if run.job.trainer["devices"] == 1 or not uses_trainer(run.job):
        run_job(run.job, planned.corpus, started=started)
    elif failures := run_jobs([run]):
        raise LongdocError(f"The job {failures[run.job.output]}.")
    print(format_result(run.result() or {}, run.job.output))


def _sweep(planned: Plan, launcher: dict[str, Any] | None) -> None:
    folder, unfinished = planned.output, [run for run in planned.runs if not run.result()]
    done = len(planned.runs) - len(unfinished)
    logger.info("Sweep %s: %d jobs, of which %d have finished.", folder, len(planned.runs), done)
    failures = _launch(unfinished, folder, launcher)
    _finish(planned.runs, folder)
    if planned.left_out:
        print(f"These data sets were left out, because their files are missing: {', '.join(planned.left_out)}.")
    if failures:
        raise LongdocError(
            f"{len(failures)} of {len(planned.runs)} jobs failed. To run only those, repeat the command with "
            f"output={folder}" + "".join(f"\n  {path.name}: {reason}" for path, reason in failures.items())
        )


def _search(composer: Composer, asked: Search, folder: Path, launcher: dict[str, Any] | None) -> None:
    from longdoc.sweeps.search import format_trials, search

    trials = search(composer, asked, folder, lambda runs: _launch(runs, folder, launcher))
    _finish([trial.run for trial in trials if trial.run], folder)
    print(f"\n{format_trials(trials)}")


def _launch(runs: Sequence[RunFolder], folder: Path, launcher: dict[str, Any] | None) -> dict[Path, str]:
    from longdoc.sweeps.cluster import submit
    from longdoc.sweeps.launcher import run_jobs

    return submit(runs, folder, launcher) if launcher else run_jobs(runs, folder)


def _finish(runs: Sequence[RunFolder], folder: Path) -> None:
    from longdoc.results.report import write_report
    from longdoc.sweeps.planning import SHARED_STAGES

    finished = {run.job.output: run for run in runs if run.result()}
    for run in finished.values():
        run.tidy()  # a job may have been killed just after it wrote its result
    if finished:
        print(f"\n{write_report(list(finished), folder)}\nReport: {folder / 'report.html'}")
    started = {run.job.output for run in runs} | {path.parent for path in folder.glob("*/config.yaml")}
    if all((output / "result.json").exists() for output in started):
        shutil.rmtree(folder / SHARED_STAGES, ignore_errors=True)


if __name__ == "__main__":
    main()
