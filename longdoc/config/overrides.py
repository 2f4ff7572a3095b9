"""`key=value` arguments, read as a shell user types them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override as Parsed
from hydra.errors import HydraException

from longdoc.errors import LongdocError

# These hold the user's own words, so 007, true and a (1).csv all stay as typed.
_TEXT_KEYS = re.compile(
    r"output|encoder\.name|wandb\.(project|entity|group)"
    r"|dataset\.(\w*path|url|text|label|id|group|date|encoding|separator|sheet|subset)"
)


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    adds: bool = False  # typed with a +, so the key need not exist


def choices(argument: str, sweeping: bool, loader: Any) -> list[Override]:
    """The values that one argument gives its key: several only in a sweep."""
    typed_key, equals, text = argument.partition("=")
    key = typed_key.lstrip("+")
    if not equals or not re.fullmatch(r"[\w./-]+", key):
        raise LongdocError(f"{argument} is not of the form key=value.")
    if key.startswith(("hydra.", "hydra/")) and not key.startswith(("hydra.launcher.", "hydra/launcher")):
        raise LongdocError(
            f"{key} cannot be set: of Hydra's own keys, only the launcher's apply. Folders are set by output."
        )
    parsed = _parse(f"{key}={text}", loader)
    if key.startswith("hydra."):
        values: list[Any] = [text]  # Hydra reads these itself
    elif parsed is None or (_TEXT_KEYS.fullmatch(key) and text != "null" and not text.startswith(("'", '"'))):
        whole = not sweeping or key == "output" or text == "," or _is_path(text)
        values = [_literal(part) for part in ([text] if whole else text.split(","))]
    elif not parsed.is_sweep_override():
        values = [parsed.value()]
    elif sweeping and parsed.is_discrete_sweep():
        values = [choices(f"{key}={one}", False, loader)[0].value for one in parsed.sweep_string_iterator()]
    else:
        raise LongdocError(f"{argument} is not one value. To sweep over a list of values, add -m.")
    if not values:
        raise LongdocError(f"{argument} gives no value.")
    return [Override(key, value, typed_key != key) for value in values]


def _parse(argument: str, loader: Any) -> Parsed | None:
    try:
        return OverridesParser.create(loader).parse_overrides([argument])[0]
    except HydraException:
        return None


def _is_path(text: str) -> bool:
    return len(text) < 250 and Path(text).expanduser().exists()


def _literal(text: str) -> str:
    """Keep OmegaConf from reading ${...} as an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
