"""What a user can say about their files."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from longdoc.errors import LongdocError

OneOrMore = str | list[str]

ROLES = ("text", "label", "id", "group", "date")
# Where annotation tools keep what a table has under `text` and `label`: Label Studio, spaCy, Prodigy and doccano.
_EXPORTED = {"text": ["data.text"], "label": ["annotations.0.result.value.choices", "cats", "accept", "labels"]}


@dataclass(frozen=True)
class ReadOptions:
    text: OneOrMore = "text"
    label: OneOrMore = "label"
    id: str | None = None  # None: the column called id, or else the file's name and the row's position
    group: str | None = None
    date: str | None = None
    multilabel: bool = False
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    subset: str | None = None  # a Hugging Face data set's configuration
    remembered: Mapping[str, OneOrMore] = field(default_factory=dict)  # a model's columns, used where a table has them
    classes: tuple[str, ...] = ()  # a model's classes, whose names stay whole
    output: Path | None = None  # it may lie in an input folder, and is no document

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise LongdocError(f"There is no encoding called {self.encoding}. Try utf-8, cp1252 or cp1256.") from None

    def choices(self, role: str) -> list[list[str]]:
        """The columns that can serve as "text", "label" and so on, the best first."""
        named = getattr(self, role)
        choices = [self.remembered.get(role), named, *(_EXPORTED.get(role, ()) if named == role else ())]
        return [[choice] if isinstance(choice, str) else list(choice) for choice in choices if choice]

    def column_keys(self, *roles: str) -> set[str]:
        """Of all the columns that could serve in these roles, or by default in any."""
        return {column_key(name) for role in roles or ROLES for names in self.choices(role) for name in names}


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Headers match whatever their case, spacing and invisible marks."""
    visible = "".join(letter for letter in unicodedata.normalize("NFKC", name) if unicodedata.category(letter) != "Cf")
    return " ".join(visible.casefold().split())


def as_typed(option: str, value: str) -> str:
    """How a user sets an option, for messages: the reader does not know which command called it."""
    return f"dataset.{option}={value} (or --{option} {value})"
