"""Rows of cells, as CSV files and spreadsheets hold them: which is the header, and which are data."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Record, column_key, column_keys
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

Row = tuple[str, Sequence[Any]]  # its place, for messages, and its cells
TOP_ROWS = 30
_LONGEST_NAME = 200


def names_of(cells: Sequence[Any]) -> list[str]:
    return [str(cell)[:_LONGEST_NAME] if str(cell).strip() else "" for cell in cells]


def header_position(top: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The first row that names most of the columns, the text among them."""
    wanted, texts = column_keys(options), [set(map(column_key, names)) for names in options.choices("text")]
    widths = [sum(map(bool, names)) for names in top]

    def columns_named(position: int) -> int:
        keys = {column_key(name) for name in top[position] if position == 0 or not name.isdecimal()}
        count = len(wanted & keys) * any(text <= keys for text in texts)
        is_data = count == 1 and (max(widths[:position], default=0) >= max(widths[position], 2))  # a cell says "text"
        return 0 if is_data or ("".join(wanted & keys).isdecimal() and not "".join(keys).isdecimal()) else count

    return max(filter(columns_named, range(len(top))), key=columns_named, default=None)


def _is_long(names: Sequence[str]) -> bool:
    return any(len(name) > 60 for name in names)


def grid_records(rows: Iterator[Row], options: ReadOptions, source: str, split: str | None = None) -> Iterator[Record]:
    first = list(islice(rows, TOP_ROWS))
    top = [names_of(cells) for _, cells in first]
    if not any(map(any, top)):
        return
    header, start = _header(top, options, source)
    keys = list(map(column_key, header))
    for key in column_keys(options) | {"id", "split"}:
        if keys.count(key) > 1:
            raise LongdocError(f"{source} has {keys.count(key)} columns called {key!r}. Rename or remove all but one.")
    shortest = max((position for position, key in enumerate(keys, 1) if key in column_keys(options, "text")), default=0)
    width = max(position for position, key in enumerate(keys, start=1) if key)
    for place, cells in chain(first[start:], rows):
        names = names_of(cells)
        if not any(names) and not (len(header) == 1 and cells == [""]):  # in a lone column, "" is a document
            continue
        lacks_label = not column_keys(options, "label").isdisjoint(keys[len(cells) :]) and len(cells) == 1
        if shortest and (len(cells) < shortest or lacks_label or any(names[len(header) :])):
            raise LongdocError(
                f"{place} has {len(cells)} field{'s' * (len(cells) > 1)}, but the header has {len(header)}. "
                "A text that holds the separator or a line break must be in double quotes."
            )
        if width > 1 and [name.lstrip("\ufeff") for name in names[:width]] == header[:width]:
            logger.warning(f"{place} repeats the header and was skipped.")
        else:
            yield Record(place, dict(zip_longest(header, cells[: len(header)])), split)


def _header(top: list[list[str]], options: ReadOptions, source: str) -> tuple[list[str], int]:
    """The names of the columns, and the position of the first row under them."""
    start = header_position(top, options)
    if start is None:  # the first row that is no title, so that a message can list the columns
        widest = max(sum(map(bool, names)) for names in top)
        start = next(position for position, names in enumerate(top) if sum(map(bool, names)) >= min(widest, 2))
        if numbered := _numbered_columns(list(filter(any, top[start:])), options, source):
            return numbered, 0
    if title := " ".join(filter(None, chain(*top[:start]))):
        logger.warning(f"{source}: skipped what stands above the header: {title[:80]!r}.")
    return top[start], start + 1


def _numbered_columns(top: list[list[str]], options: ReadOptions, source: str) -> list[str] | None:
    """If the first row is data: the names 1, 2 and so on, with the likely text and label named as such."""
    columns = list(zip_longest(*(names for names in top if names is top[0] or names != top[0]), fillvalue=""))
    names = [str(number) for number in range(1, len(columns) + 1)]
    named = column_keys(options).intersection(names)
    repeats = any(column[0] and column[0] in column[1:] for column in columns)
    if not (named or repeats or (_is_long(top[0]) and "" not in top[0] and all(map(_is_long, top[1:3])))):
        return None
    if options.text == "text" and not column_keys(options, "text") & named:
        names[max(range(len(columns)), key=lambda position: len("".join(columns[position])))] = "text"
    others = [position for position, name in enumerate(names) if name != "text" and name not in named]
    likely = [position for position in others if len(others) == 1 or len(set(columns[position])) < len(top)]
    if options.label == "label" and not column_keys(options, "label") & named and len(likely) == 1:
        names[likely[0]] = "label"
    logger.warning(f"{source} has no header, so its first row is a document. Its columns are read as {names}.")
    return names
