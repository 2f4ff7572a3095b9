"""The passages that lawyers marked in CUAD, and coders in CodiEsp. They are for measuring only."""

import ast
import csv
import io
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from longdoc.data.corpora import cuad
from longdoc.data.corpora.sources import members, utf8_or
from longdoc.data.corpus import Document
from longdoc.data.download import obtain
from longdoc.data.text import Span

Marks = dict[tuple[str, str], list[Span]]  # by document and label


def cuad_marks(documents: Sequence[Document]) -> Marks:
    """A clause matches its contract once white space is ignored, piece by piece between <omitted> marks."""
    source = obtain("CUAD_v1", None, suffix=".zip")
    [(_, table)] = members(source, lambda path: path.name == "master_clauses.csv")
    rows = csv.DictReader(io.StringIO(utf8_or("cp1252", table), newline=""))
    wanted, marks = {document.id: document for document in documents}, defaultdict(list)
    for contract, row in zip(cuad._parse(source), rows, strict=True):  # both in the order of the table
        if not (document := wanted.get(contract.id)):
            continue
        places = np.flatnonzero([not letter.isspace() for letter in document.text])
        squeezed = "".join(document.text.split())
        for label in document.labels or ():
            for clause in ast.literal_eval(row[label] or "[]"):
                for piece in ("".join(one.split()) for one in clause.split("<omitted>")):
                    if piece and (start := squeezed.find(piece)) >= 0:
                        marks[document.id, label].append((places[start], places[start + len(piece) - 1] + 1))
    return marks


def codiesp_marks(documents: Sequence[Document]) -> Marks:
    source, marks = obtain("final_dataset_v4_to_publish", None, suffix=".zip"), defaultdict(list)
    for _, table in members(source, lambda path: path.name == f"{path.parent.name}X.tsv"):
        for line in utf8_or("cp1252", table).splitlines():
            case, kind, code, _, offsets = line.split("\t")
            if kind == "DIAGNOSTICO":
                marks[case, code[:3].upper()] += [tuple(map(int, piece.split())) for piece in offsets.split(";")]
    return marks
