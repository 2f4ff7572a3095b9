"""CSV files and workbooks: rows of cells, of which one may be the header."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from longdoc.data.readers.files import MAX_WHOLE_FILE_BYTES, File
from longdoc.data.readers.options import ReadOptions, as_typed, column_key
from longdoc.data.readers.records import Record, split_named
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

Row = tuple[str, Sequence[Any]]  # its place, for messages, and its cells

_TOP_ROWS = 30
_FULL_CELL = 32_767  # characters; Excel cuts a longer text without a word
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_QUOTED_FIELD = re.compile(r'"((?:[^"]++|"")*+)"')
_QUOTE_IT = 'Put a text that holds the separator, a line break or a quote in double quotes, and write its quotes as "".'


def read_delimited(file: File, options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    top = list(islice(lines := file.lines(options.encoding), _TOP_ROWS))
    named = _SEPARATOR_NAMES.get((options.separator or "").casefold(), options.separator)
    if named and (len(named) > 1 or named in '"\r\n'):
        raise LongdocError(f"{named!r} cannot be a separator. Give one character, or comma, semicolon, tab or pipe.")
    if top and (declared := re.match(r'"?sep=(.)', top[0], re.IGNORECASE)):  # Excel's way to name the separator
        named, top[0] = named or declared[1], "\n"
    fits = {one: _fit(top, one, options) for one in named or ("\t,;|" if ".tsv" in file.name.lower() else ",\t;|")}
    separator = max(fits, key=lambda one: fits[one][:2])
    header = top[start := fits[separator][2]] if top else ""
    # Many programs write TSV with no quoting. There, a text that opens with a quote must not swallow later rows.
    tabs, again = header.count("\t") * (separator == "\t"), file.lines(options.encoding)
    unquoted = tabs > 0 and all(line.count("\t") == tabs for line in islice(again, start, None) if line.strip())
    spaced = header.count(f"{separator} ") == header.count(separator) > 0
    style: dict[str, Any] = {"quoting": csv.QUOTE_NONE} if unquoted else {"skipinitialspace": spaced}
    reader = csv.reader(chain(top, lines), delimiter=separator, strict=True, **style)
    return _records(_rows(reader, file), options, file)


def _fit(lines: list[str], separator: str, options: ReadOptions) -> tuple[int, int, int]:
    """The header's width, the number of lines that have the commonest width, and the header's line."""
    top = [_names(next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))) for line in lines]
    if (start := _header_position(top, options)) is not None:
        return len(top[start]), 0, start
    return 0, max(Counter(len(names) for names in top if len(names) > 1).values(), default=0), 0


def _rows(reader: Any, file: File) -> Iterator[Row]:
    place = f"{file}, line 1"
    try:
        for cells in reader:
            if reader.dialect.quoting == csv.QUOTE_NONE:
                cells = [cell[1:-1].replace('""', '"') if _QUOTED_FIELD.fullmatch(cell) else cell for cell in cells]
            yield place, cells
            place = f"{file}, line {reader.line_num + 1}"
    except csv.Error as error:
        cause = f"has unbalanced quotes, is cut short, or has a text past {MAX_CHARACTERS:,} characters"
        raise LongdocError(f"{place} {cause} ({error}). {_QUOTE_IT}") from None


def read_workbook(file: File, options: ReadOptions) -> Iterator[Record]:
    """The named sheet, or the only one with a text column, or one for each split."""
    from python_calamine import CalamineWorkbook, CellError

    with CalamineWorkbook.from_filelike(io.BytesIO(file.content(MAX_WHOLE_FILE_BYTES))) as book:
        merges = file.plain_name.suffix != ".ods"  # which the library cannot read there
        sheets = {title: rows for title in book.sheet_names if (rows := _sheet(book, title, merges))}
    tops = {title: list(map(_names, rows[:_TOP_ROWS])) for title, rows in sheets.items()}
    chosen = [title for title in sheets if _header_position(tops[title], options) is not None] or [*sheets][:1]
    if options.sheet is not None:
        chosen = [title for title in sheets if column_key(title) == column_key(options.sheet)]
    if not chosen or (len(chosen) > 1 and not all(map(split_named, chosen))):
        cause = "several sheets" if chosen else "no such sheet" if sheets else "no rows"
        raise LongdocError(f"{file} has {cause}. Choose among {[*sheets]} with {as_typed('sheet', 'NAME')}.")
    if options.sheet is None and (others := [title for title in sheets if title not in chosen]):
        logger.warning(f"{file}: skipped the sheets {others}, which have no text column.")
    wanted = options.column_keys()
    for title in chosen:
        placed = ((f"{file}, sheet {title}, row {number}", cells) for number, cells in enumerate(sheets[title], 1))
        for place, cells, _ in _records(placed, options, f"{file}, sheet {title}"):
            for name, cell in ((name, cell) for name, cell in cells.items() if column_key(name) in wanted):
                if isinstance(cell, CellError):
                    raise LongdocError(f"{place} holds the formula error {cell.value}. Correct or clear it.")
                if isinstance(cell, str) and len(cell) == _FULL_CELL:
                    logger.warning(f"{place} fills Excel's {_FULL_CELL:,} characters, so it was probably cut.")
                cells[name] = re.sub(r"\r\n?", "\n", cell) if isinstance(cell, str) else cell
            yield place, cells, split_named(title) if len(chosen) > 1 else None


def _sheet(book: Any, title: str, merges: bool) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else ():  # it counts for each of its rows
        for cells in rows[top + 1 : bottom + 1]:
            cells[column : column + 1] = rows[top][column : column + 1]
    return rows


def _names(cells: Sequence[Any]) -> list[str]:
    return [f"{cell:g}" if isinstance(cell, float) else str(cell).lstrip("\ufeff").strip()[:200] for cell in cells]


def _header_position(top: list[list[str]], options: ReadOptions) -> int | None:
    """The first row that names most of the columns, the text among them."""
    wanted, texts = options.column_keys(), [set(map(column_key, names)) for names in options.choices("text")]
    widths = [sum(map(bool, names)) for names in top]

    def columns_named(position: int) -> int:
        keys = {column_key(name) for name in top[position] if position == 0 or not name.isdecimal()}
        count = len(wanted & keys) * any(text <= keys for text in texts)
        is_data = count == 1 and (max(widths[:position], default=0) >= max(widths[position], 2))  # a cell says "text"
        return 0 if is_data or ("".join(wanted & keys).isdecimal() and not "".join(keys).isdecimal()) else count

    return max(filter(columns_named, range(len(top))), key=columns_named, default=None)


def _header(top: list[list[str]], options: ReadOptions, source: object) -> tuple[list[str], int]:
    """The names of the columns, and the position of the first row under them."""
    if (start := _header_position(top, options)) is None:  # the first row that is no title may hold names, or data
        start = max(range(len(top)), key=lambda position: min(sum(map(bool, top[position])), 2))
        rows = [top[start], *(names for names in top[start:] if any(names) and names != top[start])]
        columns = dict(enumerate(zip_longest(*rows, fillvalue=""), start=1))
        names = {number: str(number) for number in columns}
        free = [number for number in columns if names[number] not in options.column_keys()]
        repeats = any(first and first in rest for first, *rest in columns.values())
        if len(free) < len(names) or repeats or (all(rows[0]) and all(max(map(len, one)) > 60 for one in rows[:3])):
            if free and options.text == "text":
                free.remove(longest := max(free, key=lambda number: len("".join(columns[number]))))
                names[longest] = "text"
            likely = [number for number in free if len(free) == 1 or len(set(columns[number])) < len(rows)]
            names |= {likely[0]: "label"} if len(likely) == 1 and options.label == "label" else {}
            logger.warning(f"{source} has no header, so its columns are read as {[*names.values()]}.")
            return [*names.values()], 0
    if title := " ".join(filter(None, chain(*top[:start]))):
        logger.warning(f"{source}: skipped what stands above the header: {title[:80]!r}.")
    return top[start], start + 1


def _records(rows: Iterator[Row], options: ReadOptions, source: object) -> Iterator[Record]:
    first = list(islice(rows, _TOP_ROWS))
    if not any(map(any, top := [_names(cells) for _, cells in first])):
        return
    header, start = _header(top, options, source)
    keys, texts, labels = list(map(column_key, header)), options.column_keys("text"), options.column_keys("label")
    if twice := [key for key in options.column_keys() | {"id", "split"} if keys.count(key) > 1]:
        raise LongdocError(f"{source} has {keys.count(twice[0])} columns called {twice[0]!r}. Keep one.")
    end = max((position for position, key in enumerate(keys, start=1) if key in texts), default=0)  # of the text
    fewest = max(end, 2) if labels.intersection(keys) else end
    # A comma in a text with no quotes can leave the right number of fields, with the text's end as the label.
    follows = end and labels.intersection(keys[end : end + 1]) and isinstance(source, File)
    usual = {cell for _, cells in first[start:] for cell in cells[end : end + 1] if follows and cell[:1].strip()}
    for place, cells in chain(first[start:], rows):
        if not any(str(cell).strip() for cell in cells) and not (len(header) == 1 and cells == [""]):
            continue  # but in a lone column, "" is a document
        if end and (len(cells) < fewest or any(_names(cells[len(header) :]))):
            raise LongdocError(f"The header has {len(header)} fields, but {place} has {len(cells)}. {_QUOTE_IT}")
        rest = cells[end] if usual and len(cells) > end and cells[end].strip() not in usual else ""
        if rest.startswith(" ") and (len(rest.split()) > 2 or usual.intersection(cells[end + 1 : end + 2])):
            raise LongdocError(f"{place} has the label {rest[:60]!r}, perhaps the end of its text. {_QUOTE_IT}")
        if header[1:] and header[0] in str(cells[0]) and _names(cells[: len(header)]) == header:
            logger.warning(f"{place} repeats the header and was skipped.")
        else:
            yield place, dict(zip_longest(header, cells[: len(header)])), None
