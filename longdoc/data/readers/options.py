"""What a user can say about their files."""

from dataclasses import dataclass

_ALSO_FLAGS = ("text", "label", "id", "encoding", "separator", "sheet", "subset")


@dataclass(frozen=True)
class ReadOptions:
    text: str = "text"
    label: str = "label"
    id: str | None = None  # None: the column called id, or else the file's name and the row's position
    group: str | None = None
    date: str | None = None
    multilabel: bool = False  # a cell such as tax|labour holds several labels
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    subset: str | None = None  # a Hugging Face data set's configuration


def as_typed(option: str, value: str) -> str:
    """How a user sets an option, for messages: the reader does not know which command called it."""
    key = f"dataset.{option}={value}"
    return f"{key} (or --{option} {value})" if option in _ALSO_FLAGS else key
