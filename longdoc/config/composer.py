"""Compose the command line and conf/ into plain settings, one set for each point of the grid."""

import copy
import difflib
import itertools
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.errors import MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from longdoc.config.overrides import Override, choices
from longdoc.errors import LongdocError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds conf/ inside the package. A checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
MOST_JOBS = 10_000
_SHARED_KEYS = ("method.max_tokens",)  # may be given to a method that lacks them

Axes = dict[str, list[Override]]


@dataclass(frozen=True)
class Point:
    settings: dict[str, Any]
    typed: list[str]  # the keys that the user gave
    lacking: list[str]  # those of them that this point's method or data set does not have
    on_cluster: bool  # one of Hydra's launchers was chosen in place of our own


class Composer:
    def __init__(self, config_folders: Sequence[Path] = ()) -> None:
        version.setbase("1.3")
        setup_globals()
        search_path = create_config_search_path(str(CONF))
        for folder in config_folders:
            if not folder.is_dir():
                raise LongdocError(f"The config folder {folder} does not exist.")
            search_path.prepend("command-line", f"file://{folder.resolve()}", SearchPathQuery(provider="schema"))
        sys.path += [str(folder.resolve()) for folder in (Path(), *config_folders)]  # for the modules that they name
        self.loader = ConfigLoaderImpl(search_path)
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def grid(self, arguments: Sequence[str], sweeping: bool) -> list[Point]:
        """An experiment's `hydra.sweeper.params` and `variants` add the axes that the command line does not set."""
        axes = self._axes(arguments, sweeping)
        points: list[tuple[DictConfig, list[str]]] = []
        for typed in itertools.product(*axes.values()):
            for point in self._points(typed):
                points.append(point)
                if len(points) > MOST_JOBS:
                    raise LongdocError(f"This sweep has more than {MOST_JOBS:,} jobs, which is the limit.")
        for key in axes:
            if key not in _SHARED_KEYS and all(key in lacking for _, lacking in points):
                raise _unknown(key, points[0][0])
        on_cluster = not points[0][0].hydra.launcher._target_.endswith("BasicLauncher")
        return [Point(_plain(config), list(axes), lacking, on_cluster) for config, lacking in points]

    def _axes(self, arguments: Sequence[str], sweeping: bool = True) -> Axes:
        return {axis[0].key: axis for axis in (choices(argument, sweeping, self.loader) for argument in arguments)}

    def _points(self, typed: Sequence[Override]) -> Iterator[tuple[DictConfig, list[str]]]:
        experiment, given = self.compose(typed), {one.key: one for one in typed}
        common = self._axes([f"{key}={text}" for key, text in (experiment.hydra.sweeper.params or {}).items()])
        variants = [self._axes(words) for words in _variants(experiment)]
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
            f"{'+' * (one.adds and '.' in one.key)}{one.key}={'null' if one.value is None else one.value}"
            for one in overrides
            if self._is_for_hydra(one)
        )
        if arguments not in self._composed:
            try:
                self._composed[arguments] = self.loader.load_configuration("config", list(arguments), RunMode.RUN)
            except MissingConfigException as error:
                group, _, name = (error.missing_cfg_file or "").rpartition("/")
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

    def encoders(self) -> dict[str, str]:
        """The model that each choice of the encoder group names."""
        options = self.loader.get_group_options("encoder")
        loaded = {option: self.loader.repository.load_config(f"encoder/{option}") for option in options}
        return {option: found.config.get("name") for option, found in loaded.items() if found}  # type: ignore[attr-defined]

    def _is_for_hydra(self, override: Override) -> bool:
        return override.key.startswith("hydra.") or self.loader.repository.group_exists(override.key)


def _variants(experiment: DictConfig) -> list[list[str]]:
    unresolved: Any = OmegaConf.to_container(experiment)
    try:
        return [shlex.split(line) for line in unresolved.get("variants") or ()]
    except (ValueError, AttributeError, TypeError):
        raise LongdocError("An experiment's variants are a list of lines, such as method=robert seed=1,2.") from None


def _plain(config: DictConfig) -> dict[str, Any]:
    with open_dict(config):
        del config["hydra"]
        config.pop("variants", None)
    try:
        settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise LongdocError(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None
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
