"""Excel workbooks."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from longdoc.data.readers import grids
from longdoc.data.readers.cells import split_named
from longdoc.data.readers.limits import check_unpacked_size, parsing
from longdoc.data.readers.options import ReadOptions, as_typed
from longdoc.data.readers.records import Record, column_key
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_FULL_CELL = 32_767  # characters; Excel cuts a longer text without a word


def read_workbook(path: Path, options: ReadOptions, required: Mapping[str, str]) -> Iterator[Record]:
    import openpyxl

    with parsing(path, "an Excel workbook"):
        check_unpacked_size(path)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            sheets = {sheet.title: sheet for sheet in workbook.worksheets}
            tops = {title: top for title, sheet in sheets.items() if any(map(any, top := _top_rows(sheet)))}
            chosen = _choose_sheets(tops, options.sheet, required, path)
            for title in chosen:
                source = f"{path}, sheet {title}"
                start = grids.header_position(tops[title], required)
                grids.report_title(tops[title][:start], source)
                header = tops[title][start]
                rows = _rows_under(header, sheets[title], start + 2, required, source)
                split = split_named(title) if len(chosen) > 1 else None
                yield from grids.grid_records(header, rows, required, source, split)


def _top_rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    return [grids.column_names(row) for row in islice(sheet.iter_rows(values_only=True), grids.HEADER_SEARCH_ROWS)]


def _choose_sheets(
    tops: Mapping[str, list[list[str]]], named: str | None, required: Mapping[str, str], path: Path
) -> list[str]:
    """The named sheet, or the only one with a text column, or one for each split."""
    listing = ", ".join(map(repr, tops))
    if named is not None:
        chosen = [title for title in tops if column_key(title) == column_key(str(named))]
        if not chosen:
            raise LongdocError(f"{path} has no sheet {named!r} with rows in it. Its sheets are: {listing}.")
        return chosen[:1]
    text = column_key(required["text"])
    chosen = [
        title for title, top in tops.items() if text in map(column_key, top[grids.header_position(top, required)])
    ] or list(tops)[:1]
    if len(chosen) > 1 and not all(map(split_named, chosen)):
        raise LongdocError(f"{path} has several sheets: {listing}. Choose one with {as_typed('sheet', 'NAME')}.")
    if others := [title for title in tops if title not in chosen]:
        logger.warning(f"{path}: skipped the sheets {', '.join(map(repr, others))}, which have no column {text!r}.")
    return chosen


def _rows_under(
    header: list[str], sheet: Any, first_row: int, required: Mapping[str, str], source: str
) -> Iterator[grids.Row]:
    wanted = set(map(column_key, required.values()))
    used = [position for position, name in enumerate(header) if column_key(name) in wanted]
    for number, row in enumerate(sheet.iter_rows(min_row=first_row, max_col=len(header)), start=first_row):
        place = f"{source}, row {number}"
        for cell in (row[position] for position in used):
            if cell.data_type == "e":
                raise LongdocError(f"{place} holds the formula error {cell.value}. Correct or clear that cell.")
            if isinstance(cell.value, str) and len(cell.value) == _FULL_CELL:
                logger.warning(f"{place} fills Excel's {_FULL_CELL:,} characters a cell, so it was probably cut.")
        yield place, tuple(map(_shown_value, row))


def _shown_value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", cell.value)  # how Excel stores a carriage return
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
