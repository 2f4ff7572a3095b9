"""Search for the best settings with Optuna. Each trial is an ordinary job, and is scored on validation alone."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt
from tabulate import tabulate

from longdoc.config.composer import Composer, Point, Search
from longdoc.config.overrides import MOST_JOBS, Interval, Override, as_argument
from longdoc.config.settings import Job, Section
from longdoc.config.targets import instantiate
from longdoc.errors import LongdocError
from longdoc.storage import digest, write_json
from longdoc.sweeps import planning
from longdoc.sweeps.launcher import devices_of, validation_score
from longdoc.sweeps.run_folder import RunFolder

try:
    import optuna
except ImportError:
    raise LongdocError("hydra/sweeper=optuna needs an extra: pip install 'longdoc[optuna]'.") from None

logger = logging.getLogger(__name__)

Launch = Callable[[Sequence[RunFolder]], dict[Path, str]]  # runs jobs, and says why each failed one failed


class SweeperSettings(Section):
    n_trials: Annotated[int, Field(gt=0, le=MOST_JOBS)]
    n_jobs: PositiveInt | None
    sampler: dict[str, Any]


@dataclass
class Trial:
    chosen: list[Override]
    run: RunFolder | None = None  # None if these settings cannot work together
    score: float | None = None
    failure: str = ""

    @property
    def arguments(self) -> str:
        return " ".join(map(as_argument, self.chosen))


def search(composer: Composer, asked: Search, folder: Path, launch: Launch) -> list[Trial]:
    settings = SweeperSettings.checked(asked.sweeper, "hydra.sweeper")
    space = {key: found for key, axis in asked.axes.items() if (found := _distribution(axis))}
    if not space:
        raise LongdocError("There is nothing to search. Give a setting several values, or an interval(low, high).")
    # The draws are kept, and their results are in the run folders. So a repeated command takes the same path.
    question = [repr(axis) for key, axis in sorted(asked.axes.items()) if not key.startswith(("hydra", "output"))]
    record = folder / f".search-{digest([question, settings.sampler])}.json"
    draws: list[dict[str, Any]] = json.loads(record.read_bytes()) if record.exists() else []
    study = optuna.create_study(direction="maximize")
    for draw in draws:
        study.enqueue_trial(draw)

    together = settings.n_jobs or _room(composer.corners(asked)[0], folder)
    trials: list[Trial] = []
    with _notices_once():
        while len(trials) < settings.n_trials:
            batch = []
            for number in range(len(trials), min(len(trials) + together, settings.n_trials)):
                study.sampler = _sampler(settings.sampler, number)
                drawn = study.ask(space)
                batch.append(_planned(composer, asked, drawn.params, folder))
                draws[number : number + 1] = [drawn.params]
                logger.info("Trial %d of %d: %s", number + 1, settings.n_trials, batch[-1].arguments)
            runs = {trial.run.job.output: trial.run for trial in batch if trial.run}
            if runs:
                write_json(record, draws)
            failures = launch([run for run in runs.values() if not run.result()])
            for trial in batch:
                _score(trial, failures)
                state = optuna.trial.TrialState.FAIL if trial.score is None else None
                study.tell(len(trials), trial.score, state)
                trials.append(trial)
    if all(trial.score is None for trial in trials):
        reasons = dict.fromkeys(trial.failure for trial in trials)
        raise LongdocError("Every trial failed." + "".join(f"\n  {reason}" for reason in reasons))
    return trials


def format_trials(trials: Sequence[Trial]) -> str:
    """The best few, any that failed, and the settings to keep."""
    ranked = sorted((trial for trial in trials if trial.score is not None), key=lambda trial: -(trial.score or 0))
    distinct = {trial.arguments: trial for trial in ranked}
    rows = [[f"{100 * (trial.score or 0):.1f}", arguments] for arguments, trial in distinct.items()]
    lines = [tabulate(rows[:5], ["validation macro F1", "settings"], disable_numparse=True)]
    lines += dict.fromkeys(f"Failed: {trial.arguments}: {trial.failure}" for trial in trials if trial.score is None)
    best = ranked[0]
    assert best.run
    return "\n".join([*lines, f"Best of {len(trials)} trials: {best.arguments}", f"Run folder: {best.run.job.output}"])


def _distribution(axis: Sequence[Override]) -> Any:
    """None for a setting with one value. A list is drawn from by position, as its values may be of any type."""
    values, kinds = [one.value for one in axis], optuna.distributions
    if isinstance(interval := values[0], Interval):
        kind: Any = kinds.IntDistribution if interval.is_integer else kinds.FloatDistribution
        return kind(interval.low, interval.high, log=interval.log)
    if len(values) == 1:
        return None
    if all(type(value) in (int, float) for value in values) and sorted(values) in (values, values[::-1]):
        return kinds.IntDistribution(0, len(values) - 1)  # neighbours are likely to score alike
    return kinds.CategoricalDistribution(range(len(values)))


def _sampler(settings: dict[str, Any], trial: int) -> Any:
    """Seeded for each trial, so that a resumed search does not repeat its first draws."""
    return instantiate(settings | {"seed": int(digest([settings.get("seed"), trial]), 16) % 2**32})


def _room(point: Point, folder: Path) -> int:
    """How many jobs like this one this machine runs at once."""
    if point.launcher:
        return 1
    processes, gpus = devices_of(Job.checked(point.settings | {"output": folder}))
    return max(len(gpus) // processes, 1)


def _planned(composer: Composer, asked: Search, draw: dict[str, Any], folder: Path) -> Trial:
    chosen = {key: _drawn(asked.axes[key], value) for key, value in draw.items()}
    trial = Trial(list(chosen.values()))
    try:
        points = composer.points(asked.axes | {key: [one] for key, one in chosen.items()}, check_keys=False)
        jobs = [Job.checked(point.settings | {"output": folder}) for point in points]
        trial.run = planning.plan(points, jobs, True, composer.encoders()).runs[0]
    except LongdocError as error:
        trial.failure = str(error)
    # Other trials can reuse its first stages only where nothing but the method's own settings is searched.
    if trial.run and all(key.partition(".")[0] in ("method", "fusion") for key in chosen):
        trial.run = replace(trial.run, shared_stages=folder / planning.SHARED_STAGES / trial.run.stages_key)
    return trial


def _drawn(axis: Sequence[Override], value: Any) -> Override:
    interval = axis[0].value
    if not isinstance(interval, Interval):
        return axis[value]
    if not interval.is_integer:
        value = min(max(float(f"{value:.4g}"), interval.low), interval.high)  # short enough to type again
    return replace(axis[0], value=value)


def _score(trial: Trial, failures: dict[Path, str]) -> None:
    if trial.run and (result := trial.run.result()):
        trial.score = validation_score(result)
    elif trial.run:
        trial.failure = f"{trial.run.job.output.name} {failures[trial.run.job.output]}"


@contextmanager
def _notices_once() -> Iterator[None]:
    """Each trial is planned by itself, and would describe the data again."""
    shown: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in shown
        shown.add(record.getMessage())
        return new

    planning.logger.addFilter(is_new)
    try:
        yield
    finally:
        planning.logger.removeFilter(is_new)
