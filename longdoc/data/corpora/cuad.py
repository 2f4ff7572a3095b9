"""CUAD: commercial contracts, and the kinds of clause that each one holds (Hendrycks, Burns, Chen and Ball, 2021)."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from longdoc.data.corpora.sources import members, parsed, utf8_or
from longdoc.data.corpus import Document
from longdoc.data.download import obtain
from longdoc.errors import LongdocError

_TABLE = "master_clauses.csv"
_FIRST_CLAUSE = "Most Favored Nation"  # the columns before it hold names and dates, not yes or no


def load(*, url: str | None = None) -> list[Document]:
    return parsed(_parse, obtain("CUAD_v1", url, suffix=".zip"))


def _parse(source: Path) -> Iterator[Document]:
    table, contracts = "", {}
    for path, content in members(source, lambda path: path.name == _TABLE or path.parent.name == "full_contract_txt"):
        if path.name == _TABLE:
            table = utf8_or("cp1252", content)
        else:
            contracts[_key(path.name)] = path, utf8_or("cp1252", content)
    rows = csv.DictReader(io.StringIO(table, newline=""))
    columns = list(rows.fieldnames or ())
    if _FIRST_CLAUSE not in columns:
        raise LongdocError(f"{source} is not CUAD: it has no {_TABLE} with the column {_FIRST_CLAUSE}.")
    clauses = columns[columns.index(_FIRST_CLAUSE) :: 2]
    for row in rows:
        path, text = _contract(row["Filename"], contracts, source)
        labels = tuple(clause for clause in clauses if row[f"{clause}-Answer"].strip().casefold() == "yes")
        yield Document(path.stem.strip(), text, labels, listed=True)


def _key(name: str) -> str:
    """The table and the folder spell a file's name with different case, accents, punctuation and extension."""
    return re.sub(r"\.(pdf|txt)\W*$|[^a-z0-9]", "", unicodedata.normalize("NFKD", name).casefold())


def _contract(name: str, contracts: Mapping[str, tuple[PurePosixPath, str]], source: Path) -> tuple[PurePosixPath, str]:
    key = _key(name)
    if key in contracts:
        return contracts[key]
    cut_short = [other for other in contracts if other.startswith(key) or key.startswith(other)]
    if len(cut_short) != 1:
        raise LongdocError(f"{_TABLE} in {source} names {name}, which matches {len(cut_short)} contracts, not one.")
    return contracts[cut_short[0]]
