"""The long-document tasks of LexGLUE (Chalkidis et al., 2021), from the publisher's Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from pyarrow import parquet

from longdoc.data.corpora.ecthr import facts
from longdoc.data.corpus import SPLITS, Document
from longdoc.data.download import obtain
from longdoc.errors import LongdocError

_ARTICLES = dict(enumerate(("2", "3", "5", "6", "8", "9", "10", "11", "14", "P1-1")))
_ISSUE_AREAS = {index: str(index + 1) for index in range(13)}


def ecthr(
    *, task: Literal["ecthr_a", "ecthr_b"], url: str | None = None, keep_paragraph_numbers: bool = True
) -> Iterator[Document]:
    for name, split, row in _rows(task, url, ["text", "labels"]):
        labels = tuple(_label(_ARTICLES, index, name) for index in row["labels"])
        yield Document(name, facts(row["text"], keep_paragraph_numbers), labels, split, listed=True)


def scotus(*, url: str | None = None) -> Iterator[Document]:
    for name, split, row in _rows("scotus", url, ["text", "label"]):
        yield Document(name, row["text"], (_label(_ISSUE_AREAS, row["label"], name),), split)


def _rows(task: str, url: str | None, columns: list[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each row with an id and its split."""
    for split in SPLITS:
        file = f"{task}/{split}-00000-of-00001.parquet"
        path = obtain(f"lex_glue/{file}", url and f"{url.rstrip('/')}/{file}", is_sound=_is_parquet)
        try:
            rows = parquet.ParquetFile(path).read().select(columns).to_pylist()
        except (OSError, KeyError, pa.ArrowException) as error:
            raise LongdocError(f"{path} is not a LexGLUE file with the columns {' and '.join(columns)}.") from error
        for number, row in enumerate(rows):
            yield f"{split}-{number}", split, row


def _label(names: dict[int, str], index: int, document: str) -> str:
    if index not in names:
        raise LongdocError(f"LexGLUE row {document} has the label id {index}. Ids run from 0 to {len(names) - 1}.")
    return names[index]


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"
