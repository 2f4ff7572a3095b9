"""CodiEsp: clinical cases in Spanish, with their ICD-10 diagnoses (Miranda-Escalada and others, 2020)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pydantic import PositiveInt

from longdoc.data.corpora.sources import members, parsed, utf8_or
from longdoc.data.corpus import Document
from longdoc.data.download import obtain
from longdoc.errors import LongdocError

_SPLITS = {"train": "train", "dev": "validation", "test": "test"}


def load(*, url: str | None = None, top_categories: PositiveInt = 20) -> list[Document]:
    """Which of the three-character categories that most training cases have does a case have?"""
    cases = parsed(_parse, obtain("final_dataset_v4_to_publish", url, suffix=".zip"))
    counts = Counter(category for case in cases if case.split == "train" for category in case.labels or ())
    top = sorted(counts, key=lambda category: (-counts[category], category))[:top_categories]
    return [replace(case, labels=tuple(c for c in top if c in (case.labels or ())), listed=True) for case in cases]


def _is_diagnoses(path: PurePosixPath) -> bool:
    return path.parent.name in _SPLITS and path.name == f"{path.parent.name}D.tsv"


def _is_case(path: PurePosixPath) -> bool:
    return path.parent.name == "text_files" and path.parts[-3] in _SPLITS and path.suffix == ".txt"


def _parse(source: Path) -> Iterator[Document]:
    cases, coded, categories = [], set(), defaultdict(set)
    for path, content in members(source, lambda path: _is_case(path) or _is_diagnoses(path)):
        text = utf8_or("cp1252", content)
        if _is_case(path):
            cases.append(Document(path.stem, text, split=_SPLITS[path.parts[-3]]))
            continue
        coded.add(_SPLITS[path.parent.name])
        for line in filter(str.strip, text.splitlines()):
            name, _, code = line.partition("\t")
            categories[name].add(code.strip()[:3].upper())
    for case in cases:
        if case.split not in coded:
            raise LongdocError(f"{source} has {case.split} cases but no file of their diagnoses, such as trainD.tsv.")
        yield replace(case, labels=tuple(sorted(categories[case.id])))
