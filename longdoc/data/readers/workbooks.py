"""Excel and OpenDocument workbooks."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from longdoc.data.readers import grids
from longdoc.data.readers.files import MAX_WHOLE_FILE_BYTES, File
from longdoc.data.readers.options import ReadOptions, as_typed
from longdoc.data.readers.records import Record, column_key, column_keys, split_named
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_FULL_CELL = 32_767  # characters; Excel cuts a longer text without a word


def read_workbook(file: File, options: ReadOptions) -> Iterator[Record]:
    """The named sheet, or the only one with a text column, or one for each split."""
    from python_calamine import CalamineWorkbook, CellError

    with CalamineWorkbook.from_filelike(io.BytesIO(file.content(MAX_WHOLE_FILE_BYTES))) as book:
        sheets = {title: rows for title in book.sheet_names if (rows := _rows(book, title))}
    listing = ", ".join(map(repr, sheets))
    if options.sheet is not None:
        chosen = [title for title in sheets if column_key(title) == column_key(options.sheet)][:1]
        if not chosen:
            raise LongdocError(f"{file} has no sheet {options.sheet!r} with rows in it. Its sheets are: {listing}.")
    else:
        tops = {title: list(map(grids.names_of, rows[: grids.TOP_ROWS])) for title, rows in sheets.items()}
        chosen = [title for title in sheets if grids.header_position(tops[title], options) is not None] or [*sheets][:1]
        if len(chosen) > 1 and not all(map(split_named, chosen)):
            raise LongdocError(f"{file} has several sheets: {listing}. Choose one with {as_typed('sheet', 'NAME')}.")
        if others := [title for title in sheets if title not in chosen]:
            logger.warning(f"{file}: skipped the sheets {', '.join(map(repr, others))}, which have no text column.")
    wanted = column_keys(options)
    for title in chosen:
        source = f"{file}, sheet {title}"
        rows = ((f"{source}, row {number}", cells) for number, cells in enumerate(sheets[title], start=1))
        for record in grids.grid_records(rows, options, source, split_named(title) if len(chosen) > 1 else None):
            for cell in (cell for name, cell in record.cells.items() if column_key(name) in wanted):
                if isinstance(cell, CellError):
                    raise LongdocError(f"{record.place} holds the formula error {cell.value}. Correct or clear it.")
                if isinstance(cell, str) and len(cell) == _FULL_CELL:
                    logger.warning(f"{record.place} fills Excel's {_FULL_CELL:,} characters, so it was probably cut.")
            yield record


def _rows(book: Any, title: str) -> list[list[Any]]:
    from python_calamine import MergedCellsNotSupported

    def shown(cell: Any) -> Any:
        is_whole = isinstance(cell, float) and cell.is_integer()
        return re.sub(r"\r\n?", "\n", cell) if isinstance(cell, str) else int(cell) if is_whole else cell

    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    rows = [list(map(shown, cells)) for cells in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:  # a merged cell counts for each of its rows
            for cells in rows[top + 1 : bottom + 1]:
                cells[column : column + 1] = rows[top][column : column + 1]
    return rows
