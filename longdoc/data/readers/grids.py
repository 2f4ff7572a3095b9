"""Rows of cells under a header, as CSV files and spreadsheets hold them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from longdoc.data.readers.records import Record, check_columns, column_key
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

Row = tuple[str, Sequence[Any]]  # its place, for messages, and its cells
HEADER_SEARCH_ROWS = 30
_LONGEST_COLUMN_NAME = 200


def is_filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def column_names(cells: Sequence[Any]) -> list[str]:
    return [str(cell)[:_LONGEST_COLUMN_NAME] if is_filled(cell) else "" for cell in cells]


def header_position(top: Sequence[Sequence[str]], required: Mapping[str, str]) -> int:
    """Which of a table's first rows is the header: the first one that names most of the required columns."""
    wanted = set(map(column_key, required.values()))
    widths = [sum(map(bool, names)) for names in top]

    def columns_named(position: int) -> int:
        count = len(wanted.intersection(map(column_key, top[position])))
        # A lone cell that says "text" under a row as wide as its own is data.
        return 0 if count == 1 and max(widths[:position], default=0) >= max(widths[position], 2) else count

    best = max(range(len(top)), key=columns_named)
    return best if columns_named(best) else max(range(len(top)), key=lambda row: _likeness_to_header(top[row]))


def _likeness_to_header(names: Sequence[str]) -> int:
    """So that a message about a missing column lists the columns, and not a title or a text."""
    filled = [name for name in names if name]
    return 2 if len(filled) > 1 and all(len(name.split()) <= 3 for name in filled) else int(bool(filled))


def grid_records(
    header: list[str], rows: Iterator[Row], required: Mapping[str, str], source: str, split: str | None = None
) -> Iterator[Record]:
    check_columns(header, required, source)
    keys = list(map(column_key, header))
    wanted = set(map(column_key, required.values()))
    for key in wanted | {"id", "split"}:
        if keys.count(key) > 1:
            raise LongdocError(f"{source} has {keys.count(key)} columns called {key!r}. Rename or remove all but one.")
    shortest = max(map(keys.index, wanted)) + 1
    width = max(position for position, key in enumerate(keys, start=1) if key)
    for place, cells in rows:
        # Where the text is the only column, "" is a document and not an empty row.
        if not any(map(is_filled, cells)) and not (len(header) == 1 and cells == [""]):
            continue
        if len(cells) < shortest or any(map(is_filled, cells[len(header) :])):
            raise LongdocError(
                f"{place} has {len(cells)} field{'s' * (len(cells) > 1)}, but the header has {len(header)}. "
                "A text that holds the separator or a line break must be in double quotes."
            )
        if width > 1 and column_names(cells[:width]) == header[:width]:
            logger.warning(f"{place} repeats the header and was skipped.")
            continue
        yield Record(place, dict(zip_longest(header, cells[: len(header)])), split)


def report_title(above_header: Sequence[Sequence[str]], source: str) -> None:
    if title := " ".join(cell for row in above_header for cell in row if cell):
        logger.warning(f"{source}: skipped what stands above the header: {title[:80]!r}.")
