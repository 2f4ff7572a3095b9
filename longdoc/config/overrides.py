"""`key=value` arguments, read as a shell user types them."""

import itertools
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Quote, QuotedString
from hydra.core.override_parser.types import Override as Parsed
from hydra.errors import HydraException

from longdoc.errors import LongdocError
from longdoc.storage import expanded

MOST_JOBS = 10_000
_HYDRA_KEYS = re.compile(r"hydra(/(launcher|sweeper)|\.(launcher|sweeper)\..+)")
# These hold the user's own words, so 007, true and a (1).csv all stay as typed.
_TEXT_KEYS = re.compile(
    r"output|encoder\.name|wandb\.(project|entity|group)"
    r"|dataset\.(\w*path|url|text|label|id|group|date|encoding|separator|sheet|subset)"
)
_LIST_KEYS = re.compile(r"dataset\.(\w*path|text|label)")
_ITEM = r"""(?>\s*(?:'[^']*'|"[^"]*"|[^,\[\]]*)\s*(?=[,\]]))"""  # quotes let it hold commas and brackets
_LIST = rf"\[{_ITEM}(?:,{_ITEM})*\]"


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    adds: bool = False  # typed with a +, so the key need not exist


@dataclass(frozen=True)
class Interval:
    """The value of `interval(low, high)`, which only a search can draw from. Both ends belong to it."""

    low: float
    high: float
    log: bool

    @property
    def is_integer(self) -> bool:
        """As `int(interval(...))` makes it."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def middle(self) -> float:
        return (self.low + self.high) // 2 if self.is_integer else (self.low + self.high) / 2


def choices(argument: str, sweeping: bool, options: Callable[[str], list[str]]) -> list[Override]:
    """The values that one argument gives its key: several only in a sweep. `options` lists a config group."""
    typed_key, equals, text = argument.partition("=")
    if not equals:
        raise LongdocError(f"{argument} is not of the form key=value.")
    typed_key = re.sub(r"^\+*hydra\.sweeper\.params\.", "", typed_key)  # the same as giving the key itself
    key = _checked_key(typed_key)
    parsed = parse(f"{key}={text}")
    if key.startswith("hydra."):
        values: list[Any] = [text]  # Hydra reads these itself
    elif parsed is None or (_TEXT_KEYS.fullmatch(key) and text != "null" and not text.startswith(("'", '"'))):
        values = _as_typed(key, text, sweeping)
    elif not parsed.is_sweep_override():
        values = [parsed.value()]
    elif sweeping and isinstance(pattern := parsed.value(), Glob):
        values = pattern.filter(options(key))
    elif sweeping and isinstance(interval := parsed.value(), IntervalSweep):
        values = [_interval(argument, interval)]
    elif sweeping:
        listed = list(itertools.islice(parsed.sweep_string_iterator(), MOST_JOBS + 1))
        if len(listed) > MOST_JOBS:
            raise LongdocError(f"{argument} gives more than {MOST_JOBS:,} values, which is the limit.")
        values = [choices(f"{key}={one}", False, options)[0].value for one in listed]
    else:
        raise LongdocError(f"{argument} is not one value. To sweep over a list of values, add -m.")
    if not values:
        raise LongdocError(f"{argument} gives no value.")
    return [Override(key, value, typed_key != key) for value in values]


def from_python(typed_key: str, value: Any) -> Override:
    key = _checked_key(typed_key)
    return Override(key, _plain(value), typed_key != key)


def as_argument(override: Override) -> str:
    """As it would be typed in a shell."""
    return shlex.quote(f"{'+' if override.adds else ''}{override.key}={_as_text(override.value)}")


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_as_text(one)}" for key, one in value.items()) + "}"
    if isinstance(value, str):
        return quoted(value) if re.search(r"[,\[\]]", value) else value
    return json.dumps(value)


def quoted(text: str) -> str:
    """As one value in Hydra's syntax."""
    return QuotedString(text, Quote.single).with_quotes()


def parse(argument: str) -> Parsed | None:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except HydraException:
        return None


def _checked_key(typed: str) -> str:
    key = typed.lstrip("+")
    if not re.fullmatch(r"\w[\w./-]*", key):
        raise LongdocError(f"{typed} is not the name of a setting. Settings are of the form key=value.")
    if key.startswith(("hydra.", "hydra/")) and not _HYDRA_KEYS.fullmatch(key):
        raise LongdocError(
            f"{key} cannot be set: of Hydra's own keys, only the launcher's and the sweeper's apply. "
            "Folders are set by output."
        )
    return key


def _interval(argument: str, sweep: IntervalSweep) -> Interval:
    assert sweep.start is not None and sweep.end is not None
    interval = Interval(sweep.start, sweep.end, "log" in sweep.tags)
    if interval.low >= interval.high or (interval.log and interval.low <= 0):
        raise LongdocError(f"{argument} cannot work: give the lower end first, and on a log scale one above 0.")
    return interval


def _as_typed(key: str, text: str, sweeping: bool) -> list[str | list[str]]:
    if _is_path(text) and key not in ("dataset.text", "dataset.label"):
        return [_literal(text)]
    takes_lists = _LIST_KEYS.fullmatch(key)
    parts = [text]
    if sweeping and key != "output" and text != ",":
        parts = re.findall(rf"(?:^|,)({_LIST}(?=,|$)|[^,]*)", text) if takes_lists else text.split(",")
    return [_items(key, part) if takes_lists and re.fullmatch(_LIST, part) else _literal(part) for part in parts]


def _items(key: str, text: str) -> list[str]:
    typed = [item.strip() for item in re.findall(rf"[\[,]({_ITEM})", text)]
    if not all(typed):
        raise LongdocError(f"{key}={text} has an empty item. Write a list as [first,second].")
    return [_literal(item[1:-1] if re.fullmatch(r"(['\"]).*\1", item) else item) for item in typed]


def _plain(value: Any) -> Any:
    """In the types that a configuration can hold."""
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays, as a parameter grid gives them
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        return _literal(os.fspath(value))
    if isinstance(value, Mapping):
        return {key: _plain(one) for key, one in value.items()}
    return [_plain(one) for one in value] if isinstance(value, list | tuple) else value


def _is_path(text: str) -> bool:
    return len(text.encode(errors="replace")) < 250 and expanded(text).exists()


def _literal(text: str) -> str:
    """Keep OmegaConf from reading ${...} as an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
