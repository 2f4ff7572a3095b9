"""Stream predictions to JSON Lines, CSV or a page that shows each document with its evidence."""

import csv
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from longdoc.errors import LongdocError
from longdoc.results import Row
from longdoc.results.spreadsheet import as_text
from longdoc.storage import atomic, check_replaceable, expanded

Rows = Iterator[tuple[Row, str]]  # each row with its document's text

_REMARKS = ("evidence", "unfamiliar", "accepted", "problem")  # columns that appear where any row has them
LONGEST_CELL = 32_000  # Excel spills what is past 32,767 characters into new rows


def check_output(output: Path | None, inputs: Sequence[str] = ()) -> None:
    """Refuse an output that would replace an input, a run's file, or anything but earlier predictions."""
    if output is None:
        return
    own_opening = _format(output)[2]
    sources = list(map(expanded, inputs))
    if output.is_file() and any(source.exists() and output.samefile(source) for source in sources):
        raise LongdocError(f"{output} is an input. Choose another --output.")
    for path in (output, Path(os.path.realpath(output))):
        in_run = path.with_name("result.json").exists() or path.with_name("model").joinpath("longdoc.json").exists()
        if in_run and path.name.lower() == "predictions.jsonl":
            raise LongdocError(f"{output} is where a run keeps its own predictions. Choose another --output.")
    check_replaceable(output, own_opening)


def write_predictions(
    rows: Iterable[tuple[Row, str]], output: Path | None, classes: Sequence[str], scratch: Path | None = None
) -> None:
    """Write in the format of `output`'s suffix, or JSON Lines on standard output."""
    if output is None:
        return _write_json_lines(iter(rows), sys.stdout, classes)
    write, encoding, _ = _format(output)
    try:
        with atomic(output, scratch) as draft, draft.open("w", encoding=encoding, newline="") as handle:
            write(iter(rows), handle, classes)
    except OSError as error:
        raise LongdocError(f"{output} was not written: {error}.") from error


def _format(output: Path) -> tuple[Callable[[Rows, TextIO, Sequence[str]], None], str, str]:
    if output.suffix.lower() not in _FORMATS:
        raise LongdocError(f"Cannot write {output}: its name must end in {', '.join(_FORMATS)}.")
    if output.is_dir():
        raise LongdocError(f"Cannot write {output}: it is a folder.")
    return _FORMATS[output.suffix.lower()]


def _write_json_lines(rows: Rows, handle: TextIO, classes: Sequence[str]) -> None:
    write_json_lines((row for row, _ in rows), handle)


def write_json_lines(rows: Iterable[Row], handle: TextIO) -> None:
    escape_all = (handle.encoding or "utf-8").lower() not in ("utf-8", "utf8")  # standard output follows the locale
    for row in rows:
        line = json.dumps(row, ensure_ascii=escape_all)
        for line_break in "\x85\u2028\u2029":  # valid in JSON, but many readers split lines at them
            line = line.replace(line_break, f"\\u{ord(line_break):04x}")
        print(line, file=handle, flush=True)  # a program at the end of a pipe gets each row as it comes


def _write_csv(rows: Rows, handle: TextIO, classes: Sequence[str]) -> None:
    # The header depends on every row, so the rows wait in a file and not in memory.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        fields: set[str] = set()
        for row, _ in rows:
            fields.update(row)
            waiting.write(json.dumps(row) + "\n")
        waiting.seek(0)
        names = ["id", *["label"] * ("label" in fields), "prediction"]
        remarks = [name for name in _REMARKS if name in fields]
        # With every text quoted, a spreadsheet that splits at semicolons cannot find a formula inside a cell.
        writer = csv.writer(handle, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*names, *(f"probability: {label}" for label in classes), "words", "read", *remarks])
        for row in map(json.loads, waiting):
            row |= {name: as_text(joined(row.get(name))) for name in (*names, "problem")}
            row["evidence"] = _evidence_cell(row)
            numbers = [*map(row.get("probabilities", {}).get, classes), row.get("words"), row.get("read")]
            writer.writerow([*map(row.get, names), *numbers, *map(row.get, remarks)])


def joined(labels: str | Sequence[str] | None) -> str:
    return labels if isinstance(labels, str) else "|".join(labels or ())


def _evidence_cell(row: Row) -> str:
    cell = "\n\n".join(
        f"[{passage['label']}, {passage['start']}-{passage['end']}, score {passage['score']:.3g}] {passage['text']}"
        for passage in row.get("evidence", ())
    )
    return cell if len(cell) <= LONGEST_CELL else f"{cell[:LONGEST_CELL]} [cut to fit the cell]"


def _write_html(rows: Rows, handle: TextIO, classes: Sequence[str]) -> None:
    from longdoc.results.pages.predictions import write_page

    write_page(rows, handle)


# The writer, the encoding, and how such a file opens. One with a column added, or saved by Excel, is the user's own.
_FORMATS = {
    ".jsonl": (_write_json_lines, "utf-8", r'\{"id": (?=.*"prediction": ).*"(probabilities|problem)": '),
    ".csv": (
        _write_csv,
        "utf-8-sig",  # Excel needs the byte-order mark to show Arabic
        r'"id",("label",)?"prediction",("probability: ([^"]|"")*",)+"words","read"'
        rf'(,"({"|".join(_REMARKS)})")*\n',
    ),
    ".html": (_write_html, "utf-8", r"(?s)<!doctype html>.{,1000}<title>longdoc predictions</title>"),
}
