"""Make labelled documents fit to learn from: each with a text, a label in one spelling, and an id of its own."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from longdoc.data.corpus import SPLITS, Document
from longdoc.data.inputs import is_blank
from longdoc.data.text import checked_text
from longdoc.errors import LongdocError

_OUTER = " \u200b\u200e\u200f\ufeff"  # spaces, and the invisible marks that come with pasted text

Note = Callable[[str], None]  # a loader with a parameter called `note` is given one, to add to Corpus.notes


def cleaned(documents: Iterable[Document], multilabel: bool, note: Note) -> list[Document]:
    usable = _with_merged_spellings(_usable(documents, multilabel, note), note)
    unique = UniqueIds(document.id for document in usable)
    usable = list(map(unique, usable))
    unique.report(note)
    return usable


def plain_number(label: str) -> str:
    """1.0 as 1, since pandas writes whole numbers so in a column that has a gap. 01 and 1.10 stay."""
    return re.sub(r"^\s*(0|-?[1-9][0-9]*)\.0\s*$", r"\1", label) if ".0" in label else label


def label_key(label: str) -> str:
    """Equal for spellings of one label: those that differ only in case, outer spaces or Unicode's equivalent forms."""
    return plain_number(unicodedata.normalize("NFKC", label)).strip(_OUTER).strip().casefold()


def natural_key(name: str) -> tuple[list[str | float], str]:
    """Sorts the numbers in names by value: 1, 5, 10."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", name.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], name


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _usable(documents: Iterable[Document], multilabel: bool, note: Note) -> list[Document]:
    usable, problems = [], []
    left_out = defaultdict(list)
    for document in documents:
        if document.split not in (None, *SPLITS):
            raise LongdocError(f"Document {document.id} has the split {document.split}. Use {', '.join(SPLITS)}.")
        labels = tuple(label for label in document.labels or () if label.strip())
        if document.problem:
            problems.append(f"{document.id} ({document.problem.rstrip('.')})")
        elif is_blank(document.text):
            left_out["text"].append(document.id)
        elif document.labels is None or not (labels or multilabel):
            left_out["label"].append(document.id)
        else:
            usable.append(replace(document, labels=labels, text=checked_text(document.text, f"Document {document.id}")))
    if problems:
        note(f"Documents left out because they cannot be read: {len(problems):,}. {some(problems, 20)}.")
    for lacking, ids in left_out.items():
        note(f"Documents left out because they have no {lacking}: {len(ids):,} ({some(ids)}).")
    return usable


def _with_merged_spellings(documents: list[Document], note: Note) -> list[Document]:
    spellings = defaultdict(list)
    for label, _ in Counter(label for document in documents for label in document.labels or ()).most_common():
        spellings[label_key(label)].append(label)
    names = {label: variants[0].strip() for variants in spellings.values() for label in variants}
    if merged := [f"{label!r} as {name!r}" for label, name in names.items() if label != name]:
        note(f"Labels that differ only in case or outer spaces were merged. Read {some(merged, 10)}.")
    return [replace(d, labels=tuple(dict.fromkeys(names[label] for label in d.labels or ()))) for d in documents]


class UniqueIds:
    """Adds #2, #3 and so on to the id of a document when an earlier one had it, avoiding the ids in `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.seen = Counter(dict.fromkeys(taken, 0))

    def __call__(self, document: Document) -> Document:
        name = document.id
        self.seen[name] += 1
        if self.seen[name] == 1:
            return document
        while f"{name}#{self.seen[name]}" in self.seen:
            self.seen[name] += 1
        self.seen[unique := f"{name}#{self.seen[name]}"] = 1
        return replace(document, id=unique)

    def report(self, note: Note) -> None:
        if names := some([name for name, count in self.seen.items() if count > 1]):
            note(f"Ids that occur more than once: {names}. Later documents have #2, #3 and so on added to theirs.")
