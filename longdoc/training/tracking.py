"""One Weights & Biases run for each job. Nothing that goes wrong with W&B stops the training."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from longdoc.errors import LongdocError
from longdoc.storage import write_text

logger = logging.getLogger(__name__)

MODES = ("auto", "online", "offline", "disabled")
CONNECT_SECONDS = 20.0
UPLOAD_SECONDS = 120.0
JOB_NAMES = ("method", "fusion", "dataset", "encoder", "scale")

# W&B would otherwise record the console, host name, paths, code and packages, and probe the machine.
PRIVATE_SETTINGS = {
    "console": "off",
    "host": "",
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


def import_wandb() -> Any:
    import wandb  # it takes a second

    return wandb


def _own_settings() -> Any:
    """W&B's settings. `wandb.setup()` would also start its service, and export that address to other processes."""
    from wandb.sdk import wandb_setup

    return wandb_setup.singleton().settings


def is_logged_in() -> bool:
    """Whether credentials exist on this machine. It neither prompts nor connects."""
    try:
        from wandb.sdk.lib import wbauth  # wandb.login() says no in offline mode, and while a run is open

        host = _own_settings().base_url
        return bool(wbauth.authenticate_session(host=host, source="longdoc", prompt=False, update_session=False))
    except Exception as error:
        logger.warning("The W&B credentials cannot be used: %s", error)
        return False


def check_project(project: str) -> None:
    if not re.fullmatch(r"[^/\\#?%:,]{1,128}", project):
        raise LongdocError(f"wandb.project={project} cannot work: use 1 to 128 characters, none of / \\ # ? % : ,")


class Tracker:
    """Sends a job's numbers to its run. With no run, every call does nothing.

    Each value is logged twice: under `stage_NAME/` against that stage's own step or epoch, and under
    `train/` against a count that runs on through the stages, so that methods can be overlaid.
    """

    def __init__(self, run: Any = None) -> None:
        self._run = run
        self._defined: set[str] = set()
        self._failed: set[str] = set()
        self._reached: dict[str, dict[str, int]] = {"step": {}, "epoch": {}}
        if run is not None and run.resumed:  # the count goes on from the stages that it has already logged
            with self.tolerating_failure_to("read the earlier curves"):
                for key, position in dict(run.summary).items():
                    if logged := re.fullmatch(r"stage_(.+)/(step|epoch)", key):
                        self._reached[logged[2]][logged[1]] = position

    def log_step(self, stage: str, step: int, values: dict[str, float]) -> None:
        self._log_curves(stage, "step", step, values)

    def log_epoch(self, stage: str, epoch: int, values: dict[str, float]) -> None:
        self._log_curves(stage, "epoch", epoch, {f"validation_{name}": value for name, value in values.items()})

    def log_result(self, result: dict[str, Any]) -> None:
        if self._run is None:
            return
        with self.tolerating_failure_to("record the result"):
            job = {name: result[name] for name in JOB_NAMES}
            job["variant"] = "/".join(filter(None, (result["method"], result["fusion"])))
            self._run.config.update({"job": job}, allow_val_change=True)
            self._run.summary.update(_summary(result))
            if result["test"]:
                self._run.log(_tables(result))

    def log_estimate(self, estimate: dict[str, float]) -> None:
        if self._run is not None:
            with self.tolerating_failure_to("record the result"):
                self._run.summary.update({f"estimate/{name}": value for name, value in estimate.items()})

    def log_model(self, folder: Path) -> None:
        """The files are read in place, so the folder must stay where it is until the run is uploaded."""
        if self._run is None:
            return
        with self.tolerating_failure_to("record the model"):
            artifact = import_wandb().Artifact(f"model-{self._run.id}", type="model")
            artifact.add_dir(str(folder), skip_cache=True, policy="immutable")
            self._run.log_artifact(artifact)

    @contextmanager
    def tolerating_failure_to(self, action: str) -> Iterator[None]:
        """Turn an error into a warning, given once for each action."""
        try:
            yield
        except Exception as error:
            if action not in self._failed:
                logger.warning("W&B could not %s (%s)", action, error)
            self._failed.add(action)

    def _log_curves(self, stage: str, axis: str, position: int, values: dict[str, float]) -> None:
        if self._run is None:
            return
        self._reached[axis][stage] = position
        positions = {f"stage_{stage}": position, "train": sum(self._reached[axis].values())}
        with self.tolerating_failure_to("record the training curves"):
            row: dict[str, float] = {}
            for section, count in positions.items():
                row[f"{section}/{axis}"] = count
                for name, value in values.items():
                    key = f"{section}/{name}"
                    row[key] = value
                    if key not in self._defined:
                        self._run.define_metric(key, step_metric=f"{section}/{axis}")
                        self._defined.add(key)
            self._run.log(row)


@contextmanager
def track(
    settings: dict[str, Any],
    *,
    folder: Path,
    name: str,
    group: str | None,
    mode: str,
    project: str,
    entity: str | None,
) -> Iterator[Tracker]:
    """Open a run whose files go under `folder`, and finish it as failed if the block raises."""
    check_project(project)
    mode = choose_mode(mode)
    if mode == "disabled":
        yield Tracker()
        return
    with _staging_in(folder / "wandb"):
        run = _start(mode, folder, config=settings, name=name, group=group, project=project, entity=entity)
        tracker = Tracker(run)
        exit_code = 1
        try:
            yield tracker
            exit_code = 0
        except SystemExit as stop:
            exit_code = stop.code if isinstance(stop.code, int) and stop.code else 1  # Lightning's SIGTERM carries 0
            raise
        finally:
            if run is not None:
                with tracker.tolerating_failure_to(
                    f"upload everything; `wandb sync {Path(run.dir).parent}` sends the rest"
                ):
                    run.finish(exit_code=exit_code)


def choose_mode(mode: str) -> str:
    asked_by = "wandb.mode"
    if mode == "auto":
        asked_by, mode = "WANDB_MODE", os.environ.get("WANDB_MODE") or _saved_mode()
        mode = {"dryrun": "offline", "run": "online", "shared": "online"}.get(mode, mode)
    if mode not in MODES:
        raise LongdocError(f"{asked_by}={mode} cannot work: choose one of {', '.join(MODES)}.")
    if mode in ("offline", "disabled"):
        return mode
    if is_logged_in():
        return "online"
    if mode == "online":
        raise LongdocError(f"{asked_by}=online needs a W&B login. Run `wandb login`, or pass wandb.mode=offline.")
    logger.info("Not logged in to W&B, so it logs offline, into the run folder. wandb.mode=disabled turns it off.")
    return "offline"


def _saved_mode() -> str:
    """What `wandb offline` or `wandb disabled` chose. `wandb online` is W&B's default, and so asks for no login."""
    settings = _own_settings()
    mode = settings.read_system_settings().all().get("mode", settings.mode)
    return "auto" if mode == "online" else mode


def _run_id(folder: Path) -> str:
    """Kept with the job, so that it resumes in the same run. A WANDB_RUN_ID would merge the jobs of a sweep."""
    path = folder / "wandb" / "run_id"
    if not path.exists():
        write_text(path, os.urandom(6).hex())
    return path.read_text(encoding="utf-8")


def _start(mode: str, folder: Path, **identity: Any) -> Any:
    wandb = import_wandb()
    (folder / "wandb").mkdir(parents=True, exist_ok=True)
    try:
        settings = wandb.Settings(
            **PRIVATE_SETTINGS,
            silent=True,
            init_timeout=CONNECT_SECONDS,
            finish_timeout=UPLOAD_SECONDS,
            finish_timeout_raises=True,
        )
        identity = {"id": _run_id(folder), "resume": "allow"} | identity
        run = wandb.init(**identity, dir=folder, mode=mode, reinit="create_new", settings=settings)
    except Exception as error:
        if mode == "online":
            logger.warning("W&B cannot be reached, so it logs offline, into the run folder: %s", error)
            return _start("offline", folder, **identity | {"id": os.urandom(6).hex()})  # W&B holds on to the other id
        logger.warning("W&B did not start, so this job is not logged: %s", error)
        return None
    if mode == "online":
        logger.info("W&B run: %s", run.url)
    return run


@contextmanager
def _staging_in(folder: Path) -> Iterator[None]:
    """An offline run's tables wait in W&B's data folder until they are synced, so it belongs with the run.

    W&B takes that folder from the environment alone, which is put back afterwards.
    """
    before = os.environ.get("WANDB_DATA_DIR")
    os.environ["WANDB_DATA_DIR"] = str(folder.resolve())
    try:
        yield
    finally:
        del os.environ["WANDB_DATA_DIR"]
        if before is not None:
            os.environ["WANDB_DATA_DIR"] = before


def _summary(result: dict[str, Any]) -> dict[str, float]:
    sections = ("validation", "test", "estimate", "majority", "cost")
    summary = {f"{part}/{name}": value for part in sections for name, value in (result.get(part) or {}).items()}
    cost = result["cost"]
    if cost["train_seconds"]:
        summary["cost/train_tokens_per_second"] = cost["train_tokens"] / cost["train_seconds"]
    if result["test"] and cost["predict_seconds"]:
        summary["cost/predict_documents_per_second"] = result["data"]["documents"]["test"] / cost["predict_seconds"]
    return summary


def _tables(result: dict[str, Any]) -> dict[str, Any]:
    wandb = import_wandb()
    columns = ["precision", "recall", "f1", "support"]
    rows = [[label, *(scores[column] for column in columns)] for label, scores in result["per_class"].items()]
    tables = {"test/per_class": wandb.Table(columns=["label", *columns], data=rows)}
    if result["confusion"] is not None:
        classes = result["task"]["classes"]
        cells = [
            [actual, predicted, count]
            for actual, counts in zip(classes, result["confusion"], strict=True)
            for predicted, count in zip(classes, counts, strict=True)
            if count  # W&B cuts a table at 10,000 rows
        ]
        names = {"Actual": "Actual", "Predicted": "Predicted", "nPredictions": "nPredictions"}
        table = wandb.Table(columns=list(names), data=cells)
        tables["test/confusion"] = wandb.plot_table("wandb/confusion_matrix/v1", table, names, {"title": "Confusion"})
    return tables
