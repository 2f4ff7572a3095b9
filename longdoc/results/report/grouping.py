"""Which runs may be ranked together, which share a row, and which are pooled."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from longdoc.results.report.runs import Run


@dataclass
class Configuration:
    """Runs that differ in nothing but the seed."""

    runs: list[Run]
    searched: str  # the settings that set it apart from the other configurations of its row

    @property
    def validation(self) -> float:
        return fmean(run.result.validation.macro_f1 for run in self.runs)

    @property
    def standing(self) -> tuple[float, float]:
        """Sorts the best on validation first. Fewer training tokens break a tie, as they hold on any hardware."""
        return -round(self.validation, 9), fmean(run.result.cost.train_tokens for run in self.runs)


@dataclass
class Contender:
    """A method with its fusion rule, encoder and training data. Any other setting that varies is a search."""

    name: str
    search: list[Configuration]  # the best on validation first

    @property
    def chosen(self) -> Configuration:
        return self.search[0]


def group_by[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def group_by_test_data(runs: Sequence[Run]) -> list[tuple[str, list[Run]]]:
    """The runs whose scores mean the same, each group with a title of its own."""
    groups = group_by(runs, _test_data)
    titles = _told_apart(
        [", ".join(sorted({f"{run.result.source} at scale {run.result.scale}" for run in each})) for each in groups],
        [
            {
                "scale.max_words": first.settings.get("scale.max_words"),
                "test data": first.result.data.fingerprints.test[:8],
                "none_class": first.result.task.none_class,
                "classes": len(first.result.task.classes),
            }
            for first, *_ in groups
        ],
    )
    return sorted(zip(titles, groups, strict=True), key=lambda pair: pair[0])


def contenders(runs: Sequence[Run]) -> list[Contender]:
    """The rows of one comparison, the best on validation first."""
    groups = group_by(runs, _row)
    several_encoders = len({run.result.encoder for run in runs} - {None}) > 1
    names = _told_apart(
        [_name(first, several_encoders) for first, *_ in groups],
        [
            {
                "encoder.name": first.settings.get("encoder.name"),
                "training documents": first.result.data.documents.train,
                "training data": first.result.data.fingerprints.train[:8],
                "validation data": first.result.data.fingerprints.validation[:8],
            }
            for first, *_ in groups
        ],
    )
    rows = [Contender(name, _search(group)) for name, group in zip(names, groups, strict=True)]
    return sorted(rows, key=lambda row: (row.chosen.standing, row.name))


def _test_data(run: Run) -> Hashable:
    task = run.result.task
    averaged_over = (frozenset(task.classes), task.none_class) if task.multilabel else None
    return run.result.data.fingerprints.test, run.settings.get("scale.max_words"), averaged_over


def _row(run: Run) -> Hashable:
    result = run.result
    return result.method, result.fusion, result.encoder, run.settings.get("encoder.name"), result.data.fingerprints


def _name(run: Run, with_encoder: bool) -> str:
    name = "/".join(filter(None, (run.result.method, run.result.fusion)))
    return f"{name} on {run.result.encoder}" if with_encoder and run.result.encoder else name


def _search(runs: Sequence[Run]) -> list[Configuration]:
    pools = group_by(sorted(runs, key=lambda run: run.result.seed), lambda run: run.configuration)
    varied = _differing_keys([first.settings for first, *_ in pools])
    search = [Configuration(pool, _describe(pool[0].settings, varied)) for pool in pools]
    return sorted(search, key=lambda configuration: (configuration.standing, configuration.searched))


def _told_apart(names: Sequence[str], details: Sequence[dict[str, Any]]) -> list[str]:
    """Add to each repeated name as few of the details as make it unique, trying them in order."""
    distinct = list(names)
    for key in details[0]:
        repeated = [name for name, count in Counter(distinct).items() if count > 1]
        for name in repeated:
            namesakes = [index for index, each in enumerate(distinct) if each == name]
            if key in _differing_keys([details[index] for index in namesakes]):
                for index in namesakes:
                    distinct[index] += f" ({_describe(details[index], [key])})"
    return distinct


def _differing_keys(settings: Sequence[dict[str, Any]]) -> list[str]:
    keys = sorted({key for each in settings for key in each})
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def _describe(settings: dict[str, Any], keys: Sequence[str]) -> str:
    return ", ".join(f"{key}={'null' if settings.get(key) is None else settings[key]}" for key in keys)
