"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TextIO

from longdoc.data.readers import grids
from longdoc.data.readers.decoding import open_text
from longdoc.data.readers.limits import bounded_lines
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Record
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_LONGEST_HEADER = 10_000
_QUOTED_FIELD = re.compile(r'"((?:[^"]++|"")*+)"')


def read_delimited(path: Path, options: ReadOptions, required: Mapping[str, str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    with open_text(path.open("rb"), str(path), options.encoding) as handle:
        top = [line[:_LONGEST_HEADER] for line in islice(_lines_from(handle, 0, path), grids.HEADER_SEARCH_ROWS)]
        if not any(map(str.strip, top)):
            return
        separator = _named_separator(options.separator)
        if declared := re.match(r'"?sep=(.)', top[0], re.IGNORECASE):  # Excel's own way to name the separator
            separator, top[0] = separator or declared[1], ""
        loose = [grids.column_names(_loose_fields(line, separator or _SEPARATORS)) for line in top]
        start = grids.header_position(loose, required)
        grids.report_title(loose[:start], str(path))
        separator = separator or _guess_separator(top[start], path)

        if separator == "\t" and _has_one_row_a_line(_lines_from(handle, start, path)):
            rows = _tab_rows(_lines_from(handle, start, path), start, path)
        else:
            spaced = top[start].count(f"{separator} ") == top[start].count(separator) > 0
            rows = _quoted_rows(_lines_from(handle, start, path), start, path, separator, spaced)
        yield from grids.grid_records(grids.column_names(next(rows)[1]), rows, required, str(path))


def _lines_from(handle: TextIO, start: int, path: Path) -> Iterator[str]:
    handle.seek(0)
    return islice(bounded_lines(handle, str(path)), start, None)


def _loose_fields(line: str, separators: str) -> list[str]:
    """Enough of a parse to tell the header from a title before the separator is known."""
    return [field.strip().strip('"') for field in re.findall(f' *"[^"]*"?|[^{re.escape(separators)}]+', line)]


def _named_separator(name: str | None) -> str | None:
    separator = _SEPARATOR_NAMES.get(name.casefold(), name) if name else None
    if separator and (len(separator) > 1 or separator in '"\r\n'):
        raise LongdocError(f"{name!r} cannot be a separator. Give one character, or comma, semicolon, tab or pipe.")
    return separator


def _guess_separator(header: str, path: Path) -> str:
    try:
        return csv.Sniffer().sniff(re.sub(r'"[^"]*"', "name", header), _SEPARATORS).delimiter
    except csv.Error:  # a single column
        return "\t" if path.suffix.lower() == ".tsv" else ","


def _has_one_row_a_line(lines: Iterator[str]) -> bool:
    """Many programs write TSV with no quoting. There, a text that opens with a quote must not swallow later rows."""
    tabs = next(lines).count("\t")
    return tabs > 0 and all(line.count("\t") == tabs for line in lines if line.strip())


def _tab_rows(lines: Iterator[str], start: int, path: Path) -> Iterator[grids.Row]:
    for number, line in enumerate(lines, start=start + 1):
        yield f"{path}, line {number}", [_unquoted(field) for field in line.removesuffix("\n").split("\t")]


def _unquoted(field: str) -> str:
    quoted = _QUOTED_FIELD.fullmatch(field)
    return quoted[1].replace('""', '"') if quoted else field


def _quoted_rows(lines: Iterator[str], start: int, path: Path, separator: str, spaced: bool) -> Iterator[grids.Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    place = f"{path}, line {start + 1}"
    try:
        for fields in reader:
            yield place, fields
            place = f"{path}, line {start + reader.line_num + 1}"
    except csv.Error as error:
        if "field limit" in str(error):
            raise LongdocError(
                f"{place} has a quote that never closes, or a text past the limit of {MAX_CHARACTERS:,} characters."
            ) from None
        raise LongdocError(
            f"{place} has unbalanced quotes, or the file is cut short ({error}). "
            'Put the whole text in double quotes, and write each quote inside it as "".'
        ) from None
