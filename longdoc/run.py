"""Train and evaluate one job, or with -m a sweep: `python -m longdoc.run method=fusion dataset=ecthr`."""

import argparse
import logging
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from longdoc.errors import LongdocError
from longdoc.process import as_command, import_from

if TYPE_CHECKING:
    from longdoc.config.composer import Composer
    from longdoc.sweeps.planning import Plan

logger = logging.getLogger("longdoc.run")

_EXAMPLES = """examples:
  longdoc run dataset=files dataset.path=cases.csv method=robert output=runs/cases
  longdoc run -m experiment=compare dataset=files dataset.path=cases.csv
  longdoc run -m dataset=ecthr,newsgroups method=fusion fusion=average,ties seed=1,2,3

groups: dataset, method, fusion, encoder, scale, experiment. A choice that does not exist lists those that do."""


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "longdoc run",
        description="Train and evaluate one job, or a sweep.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a group's choice, or a setting")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the values given")
    parser.add_argument(
        "-cd", "--config-dir", type=Path, action="append", default=[], help="a folder of your own config groups"
    )
    parser.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the settings and stop")
    with as_command():
        _run(parser.parse_intermixed_args(arguments))


def _run(options: argparse.Namespace) -> None:
    # Imports come as they are needed, so that a mistake is refused before the seconds that torch takes to load.
    import yaml

    from longdoc.config.composer import Composer
    from longdoc.config.settings import Job
    from longdoc.progress import show_notices

    show_notices()
    import_from(options.config_dir)
    composer = Composer(options.config_dir)
    points = composer.grid(options.overrides, options.multirun)
    if options.cfg:
        print(yaml.safe_dump_all([point.settings for point in points], sort_keys=False, allow_unicode=True), end="")
        return
    on_cluster = points[0].on_cluster
    sweeping = options.multirun or len(points) > 1 or on_cluster
    moment = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    output = points[0].settings["output"] or Path("multirun" if sweeping else "runs", moment)
    jobs = [Job.checked(point.settings | {"output": output}) for point in points]

    from longdoc.sweeps.planning import plan
    from longdoc.training.placement import Placement

    for job in () if on_cluster else jobs:  # a cluster's login node may have no GPU
        Placement.of(job)
    planned = plan(points, jobs, sweeping, composer.encoders())
    if sweeping:
        _sweep(planned, composer if on_cluster else None, options.overrides)
    else:
        _single(planned)


def _single(planned: "Plan") -> None:
    from longdoc.results.summary import format_result
    from longdoc.sweeps.job import run_job
    from longdoc.sweeps.launcher import run_jobs

    run = planned.runs[0]
    if run.job.trainer["devices"] == 1:
        run_job(run.job, planned.corpus)
    elif failures := run_jobs([run]):
        raise LongdocError(f"The job {failures[run.job.output]}.")
    print(format_result(run.result() or {}, run.job.output))


def _sweep(planned: "Plan", cluster: "Composer | None", arguments: Sequence[str]) -> None:
    from longdoc.results.report import write_report
    from longdoc.sweeps.cluster import submit
    from longdoc.sweeps.launcher import run_jobs
    from longdoc.sweeps.planning import SHARED_STAGES

    folder, unfinished = planned.output, [run for run in planned.runs if not run.result()]
    done = len(planned.runs) - len(unfinished)
    logger.info("Sweep %s: %d jobs, of which %d have finished.", folder, len(planned.runs), done)
    failures = submit(unfinished, folder, cluster, arguments) if cluster else run_jobs(unfinished, folder)
    finished = [run for run in planned.runs if run.result()]
    for run in finished:
        run.tidy()  # a job may have been killed just after it wrote its result
    if finished:
        print(f"\n{write_report([run.job.output for run in finished], folder)}\nReport: {folder / 'report.html'}")
    if planned.left_out:
        print(f"Left out, for lack of the data: {', '.join(planned.left_out)}.")
    if failures:
        raise LongdocError(
            f"{len(failures)} of {len(planned.runs)} jobs failed. To run only those, repeat the command with "
            f"output={folder}" + "".join(f"\n  {path.name}: {reason}" for path, reason in failures.items())
        )
    if all(path.with_name("result.json").exists() for path in folder.glob("*/config.yaml")):
        shutil.rmtree(folder / SHARED_STAGES, ignore_errors=True)


if __name__ == "__main__":
    main()
