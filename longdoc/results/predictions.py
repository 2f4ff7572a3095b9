"""Stream predictions to JSON Lines, CSV or a page that shows each document with its evidence."""

import csv
import json
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

from longdoc.errors import LongdocError
from longdoc.results import Row
from longdoc.results.spreadsheet import as_text
from longdoc.storage import atomic

Rows = Iterator[tuple[Row, str]]  # each row with its document's text

_LONGEST_CELL = 32_000  # Excel spills what is past 32,767 characters into new rows


def write_predictions(rows: Iterable[tuple[Row, str]], output: Path | None, classes: Sequence[str]) -> None:
    """Write in the format of `output`'s suffix, or JSON Lines on standard output."""
    if output is None:
        return _write_json_lines(iter(rows), sys.stdout, classes)
    if output.suffix.lower() not in _FORMATS:
        raise LongdocError(f"Cannot write {output}: its name must end in {', '.join(_FORMATS)}.")
    if output.is_dir():
        raise LongdocError(f"Cannot write {output}: it is a folder.")
    write, encoding = _FORMATS[output.suffix.lower()]
    try:
        with atomic(output) as draft, draft.open("w", encoding=encoding, newline="") as handle:
            write(iter(rows), handle, classes)
    except OSError as error:
        raise LongdocError(f"{output} was not written: {error}.") from error


def _write_json_lines(rows: Rows, handle: TextIO, classes: Sequence[str]) -> None:
    escape_all = (handle.encoding or "utf-8").lower() not in ("utf-8", "utf8")  # standard output follows the locale
    for row, _ in rows:
        line = json.dumps(row, ensure_ascii=escape_all)
        for line_break in "\x85\u2028\u2029":  # valid in JSON, but many readers split lines at them
            line = line.replace(line_break, f"\\u{ord(line_break):04x}")
        handle.write(line + "\n")


def _write_csv(rows: Rows, handle: TextIO, classes: Sequence[str]) -> None:
    first = next(rows, None)
    first_row = first[0] if first else {}
    labelled, with_evidence = "label" in first_row, "evidence" in first_row
    # With every text quoted, a spreadsheet that splits at semicolons cannot find a formula inside a cell.
    writer = csv.writer(handle, quoting=csv.QUOTE_NONNUMERIC)
    probabilities = [f"probability: {label}" for label in classes]
    writer.writerow(
        ["id", *["label"] * labelled, "prediction", *probabilities, "words", "read", *["evidence"] * with_evidence]
    )
    for row, _ in chain([first] if first else [], rows):
        names = [str(row["id"]), *([_joined(row.get("label"))] * labelled), _joined(row["prediction"])]
        numbers = [*(row["probabilities"][label] for label in classes), row["words"], row["read"]]
        writer.writerow([*map(as_text, names), *numbers, *[_evidence_cell(row)] * with_evidence])


def _joined(labels: str | Sequence[str] | None) -> str:
    return labels if isinstance(labels, str) else "|".join(labels or ())


def _evidence_cell(row: Row) -> str:
    cell = "\n\n".join(
        f"[{passage['label']}, {passage['start']}-{passage['end']}, score {passage['score']:.3g}] {passage['text']}"
        for passage in row.get("evidence", ())
    )
    return cell if len(cell) <= _LONGEST_CELL else f"{cell[:_LONGEST_CELL]} [cut to fit the cell]"


@dataclass(frozen=True)
class _Stretch:
    text: str
    passages: list[Row]  # one for each label that this stretch supports


def _stretches(text: str, evidence: Sequence[Row]) -> Iterator[_Stretch]:
    """The whole text in order, cut at the edges of its passages."""
    spans: dict[tuple[int, int], list[Row]] = {}
    for passage in evidence:
        spans.setdefault((passage["start"], passage["end"]), []).append(passage)
    position = 0
    for (start, end), passages in sorted(spans.items()):
        yield _Stretch(text[position:start], [])
        yield _Stretch(text[max(start, position) : end], passages)
        position = max(position, end)
    yield _Stretch(text[position:], [])


def _direction(text: str) -> str:
    """By most of the letters. A browser goes by the first, and an Arabic report may open with a Latin name."""
    kinds = [unicodedata.bidirectional(letter) for letter in text[:5000]]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def _write_html(rows: Rows, handle: TextIO, classes: Sequence[str]) -> None:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("longdoc.results"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    handle.writelines(
        pages.get_template("predictions.html").generate(rows=rows, stretches=_stretches, direction=_direction)
    )


_FORMATS = {
    ".jsonl": (_write_json_lines, "utf-8"),
    ".csv": (_write_csv, "utf-8-sig"),  # Excel needs the byte-order mark to show Arabic
    ".html": (_write_html, "utf-8"),
}
