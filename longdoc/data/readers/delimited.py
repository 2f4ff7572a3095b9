"""CSV and TSV files."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from longdoc.data.readers import grids
from longdoc.data.readers.files import File
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.records import Record, column_key, column_keys
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_QUOTED_FIELD = re.compile(r'"((?:[^"]++|"")*+)"')


def read_delimited(file: File, options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    lines = file.lines(options.encoding)
    top = list(islice(lines, grids.TOP_ROWS))
    separator = _SEPARATOR_NAMES.get(options.separator.casefold(), options.separator) if options.separator else None
    if separator and (len(separator) > 1 or separator in '"\r\n'):
        raise LongdocError(
            f"{separator!r} cannot be a separator. Give one character, or comma, semicolon, tab or pipe."
        )
    if top and (declared := re.match(r'"?sep=(.)', top[0], re.IGNORECASE)):  # Excel's way to name the separator
        separator, top[0] = separator or declared[1], "\n"
    separators = separator or ("\t,;|" if file.plain_name.suffix == ".tsv" else ",\t;|")
    (_, _, start), separator = max(((_fit(top, one, options), one) for one in separators), key=lambda fit: fit[0][:2])
    header = top[start] if top else ""
    # Many programs write TSV with no quoting. There, a text that opens with a quote must not swallow later rows.
    tabs = header.count("\t") if separator == "\t" else 0
    if tabs and all(
        line.count("\t") == tabs for line in islice(file.lines(options.encoding), start, None) if line.strip()
    ):
        rows = _tab_rows(chain(top, lines), file)
    else:
        spaced = header.count(f"{separator} ") == header.count(separator) > 0
        rows = _quoted_rows(chain(top, lines), file, separator, spaced)
    return _uncut(grids.grid_records(rows, options, file.path), options, separator)


def _fit(lines: list[str], separator: str, options: ReadOptions) -> tuple[int, int, int]:
    """The header's width, the number of lines that have the commonest width, and the header's line."""
    top = [
        grids.names_of(next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))) for line in lines
    ]
    start = grids.header_position(top, options)
    if start is not None:
        return len(top[start]), 0, start
    return 0, max(Counter(len(names) for names in top if len(names) > 1).values(), default=0), 0


def _tab_rows(lines: Iterator[str], file: File) -> Iterator[grids.Row]:
    for number, line in enumerate(lines, start=1):
        fields = [(field, _QUOTED_FIELD.fullmatch(field)) for field in line.removesuffix("\n").split("\t")]
        yield f"{file}, line {number}", [quoted[1].replace('""', '"') if quoted else field for field, quoted in fields]


def _quoted_rows(lines: Iterator[str], file: File, separator: str, spaced: bool) -> Iterator[grids.Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    place = f"{file}, line 1"
    try:
        for fields in reader:
            yield place, fields
            place = f"{file}, line {reader.line_num + 1}"
    except csv.Error as error:
        raise LongdocError(
            f"{place} has unbalanced quotes, is cut short, or has a text past {MAX_CHARACTERS:,} characters ({error}). "
            'Put the whole text in double quotes, and write each quote inside it as "".'
        ) from None


def _uncut(records: Iterator[Record], options: ReadOptions, separator: str) -> Iterator[Record]:
    """A comma in a text with no quotes can leave the right number of fields, with the text's end as the label."""
    texts, labels = column_keys(options, "text"), column_keys(options, "label")
    top = list(islice(records, grids.TOP_ROWS))
    keys = list(top[0].cells) if top and separator in ",;" else []
    pairs = [(a, b) for a, b in pairwise(keys) if column_key(a) in texts and column_key(b) in labels]
    seen = {record.cells[label] for _, label in pairs for record in top if record.cells[label]}
    usual = {label for label in seen if not label.startswith(" ")}
    for record in chain(top, records):
        for text, label in pairs:
            rest, later = record.cells[label] or "", list(record.cells.values())[keys.index(label) + 1 :]
            is_odd = usual and rest.strip() not in usual and separator not in record.cells[text]
            if is_odd and rest.startswith(" ") and (len(rest.split()) > 2 or usual.intersection(later[:1])):
                raise LongdocError(
                    f"{record.place} has the label {rest[:60]!r}, which looks like the end of its text. Put a text "
                    f"that holds {separator!r} in double quotes. If it is a label, remove the space before it."
                )
        yield record
