"""A table of documents with an empty label, which training reads once a person has filled it in."""

import csv
import logging
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from longdoc.errors import LongdocError
from longdoc.results import Row
from longdoc.results.predictions import LONGEST_CELL, joined, write_json_lines
from longdoc.results.spreadsheet import as_text
from longdoc.storage import atomic

logger = logging.getLogger(__name__)


def check_output(output: Path | None) -> None:
    if output and output.suffix.lower() not in (".jsonl", ".csv"):
        raise LongdocError(f"Cannot write {output}: its name must end in .jsonl or .csv.")
    if output and output.exists() and (output.is_dir() or output.stat().st_size):
        raise LongdocError(f"{output} exists, and may hold labels. Choose another --output, or remove it.")


def write_to_label(
    chosen: Sequence[tuple[Row, str]], output: Path | None, columns: Mapping[str, str | list[str]]
) -> None:
    """`columns` are those of the training table, so that one command reads both."""
    named = {role: columns.get(role, role) for role in ("id", "label", "text")}
    ids, labels, texts = ([one] if isinstance(one, str) else one for one in named.values())
    table = [
        dict.fromkeys(["id", *ids], row["id"])
        | dict.fromkeys(labels)
        | {"model_guess": row["prediction"]}
        | dict.fromkeys(texts, "")
        | {texts[0]: text}
        for row, text in chosen
    ]
    if output is None:
        return write_json_lines(table, sys.stdout)
    is_csv = output.suffix.lower() == ".csv"
    try:
        with atomic(output) as draft, draft.open("w", encoding="utf-8-sig" if is_csv else "utf-8", newline="") as file:
            if is_csv:
                lines = [list(table[0]), *(row.values() for row in table)]
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
                    [as_text(joined(one)) for one in line] for line in lines
                )
            else:
                write_json_lines(table, file)
    except OSError as error:
        raise LongdocError(f"{output} was not written: {error}.") from error
    if is_csv and (long := sum(len(text) > LONGEST_CELL for _, text in chosen)):
        logger.warning("Excel would break up %d of these texts, as too long for a cell. Use a .jsonl file.", long)
