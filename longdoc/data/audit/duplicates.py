"""Copies and near-copies of a text, those whose labels conflict, and those that span splits."""

from collections.abc import Sequence
from dataclasses import dataclass

from longdoc.data.copies import Unit, connected, equal_pairs, near_copy_sets, text_keys
from longdoc.data.corpus import SPLITS, Corpus, Document
from longdoc.data.splits import overlaps

_EXAMPLES = 5


@dataclass(frozen=True)
class Repeats:
    documents: int  # beyond the first of each set
    conflicting_sets: int  # whose documents differ in their labels
    overlap: dict[str, int]  # "test in train": how many test documents repeat one in train
    examples: list[list[str]]  # ids
    conflicting_examples: list[list[str]]


@dataclass(frozen=True)
class Duplicates:
    copies: Repeats  # equal but for case and white space
    near_copies: Repeats  # the copies included


def find_duplicates(corpus: Corpus) -> Duplicates:
    documents = [document for split in SPLITS for document in getattr(corpus, split)]
    places = [split for split in SPLITS for _ in getattr(corpus, split)]
    copies = connected(len(documents), equal_pairs(text_keys(documents)))
    return Duplicates(_repeats(documents, places, copies), _repeats(documents, places, near_copy_sets(documents)))


def _repeats(documents: Sequence[Document], places: Sequence[str], units: list[Unit]) -> Repeats:
    sets = [unit for unit in units if len(unit) > 1]
    conflicting = [unit for unit in sets if len({frozenset(documents[member].labels or ()) for member in unit}) > 1]
    overlap = {f"{later} in {earlier}": count for (earlier, later), count in overlaps(sets, places).items()}

    def ids(chosen: list[Unit]) -> list[list[str]]:
        return [[documents[member].id for member in unit] for unit in chosen[:_EXAMPLES]]

    return Repeats(sum(len(unit) - 1 for unit in sets), len(conflicting), overlap, ids(sets), ids(conflicting))
