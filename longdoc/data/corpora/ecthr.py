"""Facts of cases at the European Court of Human Rights (Chalkidis, Androutsopoulos and Aletras, 2019)."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import PositiveInt

from longdoc.data.cleaning import Note
from longdoc.data.corpora.sources import members, parsed
from longdoc.data.corpus import Document
from longdoc.data.download import obtain
from longdoc.errors import LongdocError

_FOLDERS = {"EN_train": "train", "EN_dev": "validation", "EN_test": "test"}
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_PARAGRAPH_NUMBER = re.compile(
    rf"""^(?:[\s.]*(?:
        \d{{1,3}}(?:\.\d{{1,3}})*\s*\.(?!\d)                   # 12.  4.1.
      | \d{{1,3}}(?:\.\d{{1,3}})*(?=\s*$|\s+(?!{_MONTH})[A-Z]) # the full stop is missing
      | (?:CARDINAL|DATE|ORG)\ \.(?!\.)                        # the same two, as the anonymised edition masks them
      | CARDINAL(?=\s*$|\ [A-Z][a-z])
    ))+
    (?:\ (?:NORP|ORG)(?=\ [A-Z]))?                             # that edition often masks the space after a number, too
    \s*""",
    re.VERBOSE,
)


def violations(
    *, note: Note, url: str | None = None, anonymised: bool = False, keep_paragraph_numbers: bool = False
) -> list[Document]:
    """Did the court find any violation?"""
    cases = _cases(url, anonymised, keep_paragraph_numbers, note)
    return [replace(case, labels=("violation" if case.labels else "no_violation",)) for case in cases]


def articles(
    *,
    note: Note,
    url: str | None = None,
    anonymised: bool = False,
    keep_paragraph_numbers: bool = False,
    top_articles: PositiveInt = 10,
) -> list[Document]:
    """Which of the articles most often violated in train did the court find violated?"""
    cases = _cases(url, anonymised, keep_paragraph_numbers, note)
    counts = Counter(article for case in cases if case.split == "train" for article in case.labels or ())
    top = [article for article, _ in counts.most_common(top_articles)]
    return [replace(case, labels=tuple(a for a in top if a in (case.labels or ())), listed=True) for case in cases]


def facts(paragraphs: Iterable[str], keep_paragraph_numbers: bool) -> str:
    """One text, with a blank line between paragraphs."""
    if not keep_paragraph_numbers:
        paragraphs = (_PARAGRAPH_NUMBER.sub("", paragraph) for paragraph in paragraphs)
    return "\n\n".join(filter(None, paragraphs))


def _cases(url: str | None, anonymised: bool, keep_paragraph_numbers: bool, note: Note) -> list[Document]:
    if keep_paragraph_numbers:
        note("Paragraph numbers are kept. They give the label away, so scores overstate what a model has learnt.")
    return parsed(_parse, obtain("ECHR_Dataset", url, suffix=".zip"), anonymised, keep_paragraph_numbers)


def _parse(source: Path, anonymised: bool, keep_paragraph_numbers: bool) -> Iterator[Document]:
    folders = {f"{folder}_Anon" if anonymised else folder: split for folder, split in _FOLDERS.items()}
    for path, content in members(source, lambda path: path.parent.name in folders and path.suffix == ".json"):
        try:
            case = json.loads(content)
            violated = case["VIOLATED_ARTICLES"] or case["VIOLATED_PARAGRAPHS"] or case["VIOLATED_BULLETPOINTS"]
            text = facts(case["TEXT"], keep_paragraph_numbers)  # other fields, such as CONCLUSION, leak the label
            yield Document(case["ITEMID"], text, tuple(violated), folders[path.parent.name])
        except (ValueError, KeyError, TypeError) as error:
            raise LongdocError(f"{path.name} in {source} is not an ECHR case: {error!r}.") from error
