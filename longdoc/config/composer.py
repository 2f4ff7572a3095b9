"""Compose the command line and conf/ into plain settings, one set for each point of the grid."""

import copy
import difflib
import itertools
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from hydra import compose
from hydra.errors import MissingConfigException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from longdoc.config.hydra_state import own_hydra
from longdoc.config.overrides import MOST_JOBS, Interval, Override, choices, from_python, quoted
from longdoc.errors import LongdocError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds conf/ inside the package. A checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_SHARED_KEYS = ("method.max_tokens",)  # may be given to a method that lacks them
_SEARCH = "longdoc.sweeps.search.search"

Axes = dict[str, list[Override]]


@dataclass(frozen=True)
class Point:
    settings: dict[str, Any]
    typed: list[str]  # the keys that the user gave
    lacking: list[str]  # those of them that this point's method or data set does not have
    launcher: dict[str, Any] | None = None  # the settings of a cluster's launcher, if one was chosen


@dataclass(frozen=True)
class Search:
    """What `hydra/sweeper=optuna` asks for."""

    axes: Axes  # those of the command line and of the experiment
    sweeper: dict[str, Any]


def job_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """One job's settings, from overrides such as {"method": "robert", "train.lr": 2e-5}."""
    points = Composer().points({one.key: [one] for one in map(from_python, overrides, overrides.values(), strict=True)})
    if len(points) > 1:
        raise LongdocError(f"These settings describe {len(points)} jobs, not one. Run them with `longdoc run -m`.")
    return points[0].settings


class Composer:
    def __init__(self, config_folders: Sequence[Path] = ()) -> None:
        for folder in config_folders:
            if not folder.is_dir():
                raise LongdocError(f"The config folder {folder} does not exist.")
        self._folders = [CONF, *(folder.resolve() for folder in config_folders)]
        self._search_path = f"hydra.searchpath=[{','.join(quoted(f'file://{one}') for one in self._folders[1:])}]"
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def grid(self, arguments: Sequence[str], sweeping: bool) -> list[Point]:
        return self.points(self.axes(arguments, sweeping))

    def axes(self, arguments: Sequence[str], sweeping: bool = True) -> Axes:
        return {axis[0].key: axis for axis in (choices(argument, sweeping, self.options) for argument in arguments)}

    def search(self, axes: Axes) -> Search | None:
        """None where the sweeper is Hydra's default, which runs the whole grid."""
        experiment = self.compose([axis[0] for axis in axes.values()])
        sweeper = _resolved(experiment.hydra.sweeper)
        target = sweeper.pop("_target_", "")
        if target.endswith("BasicSweeper"):
            return None
        if target != _SEARCH:
            raise LongdocError(
                f"The sweeper {target} cannot drive longdoc's queue of jobs. Use hydra/sweeper=optuna to search, "
                "or leave hydra/sweeper out to run every combination."
            )
        if _variants(experiment):
            raise LongdocError("An experiment with variants cannot be searched. Give the settings of one variant.")
        del sweeper["params"]
        return Search(self._sweeper_axes(experiment) | axes, sweeper)

    def corners(self, search: Search) -> list[Point]:
        """A job for each choice of config groups, with the first of its other values. They show a misspelt key."""
        axes = {key: axis if self._is_for_hydra(axis[0]) else axis[:1] for key, axis in search.axes.items()}
        for key, (first, *_) in axes.items():
            if isinstance(first.value, Interval):
                axes[key] = [replace(first, value=first.value.middle)]
        return self.points(axes)

    def points(self, axes: Axes, check_keys: bool = True) -> list[Point]:
        """An experiment's `hydra.sweeper.params` and `variants` add the axes that are not given."""
        if self._implies_files(axes):
            axes = {"dataset": [Override("dataset", "files")]} | axes
        points = self._combinations(axes)
        for key in axes if check_keys else ():
            if key not in _SHARED_KEYS and all(key in lacking for _, lacking in points):
                raise _unknown(key, points[0][0])
        with own_hydra(CONF):  # for its resolvers, such as ${now:...}
            launcher = _launcher(points[0][0])
            return [Point(_plain(config), list(axes), lacking, launcher) for config, lacking in points]

    def _implies_files(self, axes: Axes) -> bool:
        """A path alone means dataset=files, unless an experiment has a data set of its own that takes one."""
        if "dataset.path" not in axes or "dataset" in axes:
            return False
        return "experiment" not in axes or all("dataset.path" in lacking for _, lacking in self._combinations(axes))

    def _combinations(self, axes: Axes) -> list[tuple[DictConfig, list[str]]]:
        every = (point for typed in itertools.product(*axes.values()) for point in self._points(typed))
        points = list(itertools.islice(every, MOST_JOBS + 1))
        if len(points) > MOST_JOBS:
            raise LongdocError(f"This sweep has more than {MOST_JOBS:,} jobs, which is the limit.")
        return points

    def _sweeper_axes(self, experiment: DictConfig) -> Axes:
        return self.axes([f"{key}={text}" for key, text in (experiment.hydra.sweeper.get("params") or {}).items()])

    def _points(self, typed: Sequence[Override]) -> Iterator[tuple[DictConfig, list[str]]]:
        experiment, given = self.compose(typed), {one.key: one for one in typed}
        common = self._sweeper_axes(experiment)
        variants = [self.axes(words) for words in _variants(experiment)]
        if method := given.get("method"):  # one method's settings would not suit another
            variants = [variant for variant in variants if method in variant.get("method", [method])]
        for variant in variants or [{}]:
            for added in itertools.product(*(axis for key, axis in (common | variant).items() if key not in given)):
                config, lacking = self.overridden((*added, *typed))
                if misspelt := [key for key in lacking if key in variant]:
                    raise _unknown(misspelt[0], config)
                yield config, lacking

    def compose(self, overrides: Sequence[Override]) -> DictConfig:
        """With the choices of config groups and Hydra's own keys, but not yet the other values."""
        arguments = tuple(
            f"{'++' if one.adds and '.' in one.key else ''}{one.key}={'null' if one.value is None else one.value}"
            for one in overrides
            if self._is_for_hydra(one)
        )
        if arguments not in self._composed:
            try:
                with own_hydra(CONF):
                    config = compose("config", [self._search_path, *arguments], return_hydra_config=True)
                self._composed[arguments] = config
            except MissingConfigException as error:
                group, _, name = (error.missing_cfg_file or "").rpartition("/")
                if name.startswith("submitit"):
                    raise LongdocError("A cluster's launcher needs an extra: pip install 'longdoc[slurm]'.") from None
                options = ", ".join(option for option in error.options or () if option != "base")
                raise LongdocError(f"There is no {group} called {name}. Choose from {options}.") from None
            except Exception as error:  # Hydra, OmegaConf and YAML each have their own
                raise LongdocError(f"The configuration cannot be composed: {error}") from None
        return self._composed[arguments]

    def overridden(self, overrides: Sequence[Override]) -> tuple[DictConfig, list[str]]:
        """The configuration, and the keys that it lacks."""
        config, lacking = copy.deepcopy(self.compose(overrides)), []
        known = set(_keys(OmegaConf.to_container(config)))
        for one in overrides:
            if isinstance(one.value, Interval):
                raise LongdocError(f"{one.key} is given an interval. To search it, add hydra/sweeper=optuna.")
            if self._is_for_hydra(one):
                continue
            if one.key in known or one.adds or one.key.startswith("trainer."):
                try:
                    OmegaConf.update(config, one.key, one.value, force_add=True)
                except OmegaConfBaseException as error:
                    raise LongdocError(f"{one.key}={one.value} cannot work: {str(error).splitlines()[0]}") from None
            else:
                lacking.append(one.key)
        return config, lacking

    def options(self, group: str) -> list[str]:
        """The choices of a config group."""
        with own_hydra(CONF) as loader:
            return loader.get_group_options(group, config_name="config", overrides=[self._search_path])

    def encoders(self) -> dict[str, str]:
        """The model that each choice of the encoder group names."""
        files = [file for folder in reversed(self._folders) for file in sorted(folder.glob("encoder/*.yaml"))]
        return {file.stem: (yaml.safe_load(file.read_bytes()) or {}).get("name", "") for file in files}

    def _is_for_hydra(self, override: Override) -> bool:
        key = override.key
        return key.startswith(("hydra.", "hydra/")) or any(any(one.glob(f"{key}/*.yaml")) for one in self._folders)


def _variants(experiment: DictConfig) -> list[list[str]]:
    unresolved: Any = OmegaConf.to_container(experiment)
    try:
        return [shlex.split(line) for line in unresolved.get("variants") or ()]
    except ValueError, AttributeError, TypeError:
        raise LongdocError("An experiment's variants are a list of lines, such as method=robert seed=1,2.") from None


def _launcher(config: DictConfig) -> dict[str, Any] | None:
    target = config.hydra.launcher._target_
    if target.endswith("BasicLauncher"):
        return None
    if "submitit" not in target:
        raise LongdocError(
            f"The launcher {target} cannot start longdoc's jobs. Use hydra/launcher=slurm on a cluster, "
            "or leave hydra/launcher out to queue the jobs on this machine's GPUs."
        )
    return _resolved(config.hydra.launcher)


def _resolved(config: DictConfig) -> Any:
    try:
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise LongdocError(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None


def _plain(config: DictConfig) -> dict[str, Any]:
    with open_dict(config):
        del config["hydra"]
        config.pop("variants", None)
    settings = _resolved(config)
    for group in ("dataset", "method", "fusion", "encoder", "scale", "train", "trainer", "wandb"):
        if not isinstance(settings.get(group), dict):
            raise LongdocError(f"{group} is a section of settings. Set its keys, as in {group}.KEY=VALUE.")
    settings["dataset"].pop("sizes", None)  # the scale has taken its own
    settings["scale"].pop("min_updates", None)  # and train.min_updates this
    return settings


def _keys(values: Any, prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")


def _unknown(key: str, config: DictConfig) -> LongdocError:
    known = [name for name in _keys(OmegaConf.to_container(config)) if not name.startswith("hydra")]
    section, _, _ = key.partition(".")
    owner = f" for {section}={config[section].name}" if section in ("method", "dataset", "fusion") else ""
    close = difflib.get_close_matches(key, [*known, "experiment"], n=1, cutoff=0.8)
    hint = f"Did you mean {close[0]}?" if close else "Add --cfg job to see the options."
    return LongdocError(f"Unknown option {key}{owner}. {hint}")
