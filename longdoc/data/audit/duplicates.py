"""Copies and near-copies of a text, those whose labels conflict, and those that span splits."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from longdoc.data.corpus import SPLITS, Corpus, Document
from longdoc.data.splits import Unit, connected, equal_pairs, text_keys

SIMILARITY = 0.8  # the Jaccard index of two texts' three-word runs, as MinHash estimates it

_HASHES = 128
_BAND = 4  # texts are compared if this many hashes in a row agree
_BLOCK = 2048  # runs hashed at once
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
    copies = equal_pairs(text_keys(documents))
    near_copies = copies + list(_similar_pairs([document.text for document in documents]))
    return Duplicates(*(_repeats(documents, places, connected(len(places), links)) for links in (copies, near_copies)))


def _repeats(documents: Sequence[Document], places: Sequence[str], units: list[Unit]) -> Repeats:
    sets = [unit for unit in units if len(unit) > 1]
    conflicting = [unit for unit in sets if len({frozenset(documents[member].labels or ()) for member in unit}) > 1]
    set_places = [[places[member] for member in unit] for unit in sets]
    overlap = {
        f"{later} in {earlier}": sum(found.count(later) for found in set_places if earlier in found)
        for earlier, later in combinations(SPLITS, 2)
    }

    def ids(chosen: list[Unit]) -> list[list[str]]:
        return [[documents[member].id for member in unit] for unit in chosen[:_EXAMPLES]]

    return Repeats(sum(len(unit) - 1 for unit in sets), len(conflicting), overlap, ids(sets), ids(conflicting))


def _similar_pairs(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each text is compared with at most one other for each band, so the time is linear."""
    multipliers = np.random.default_rng(0).integers(2**32, size=(_HASHES, 1), dtype=np.uint32) | np.uint32(1)
    signatures = np.stack([_signature(text, multipliers) for text in texts])
    for start in range(0, _HASHES, _BAND):
        pairs = np.array(equal_pairs([band.tobytes() for band in signatures[:, start : start + _BAND]]), dtype=int)
        first, second = pairs.reshape(-1, 2).T
        similar = (signatures[first] == signatures[second]).mean(axis=1) >= SIMILARITY
        yield from zip(first[similar].tolist(), second[similar].tolist(), strict=True)


def _signature(text: str, multipliers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    words = np.fromiter(map(zlib.crc32, [b"", *text.casefold().encode().split(), b"", b""]), dtype=np.uint32)
    runs = words[:-2] * np.uint32(0x9E3779B1) + words[1:-1] * np.uint32(0x85EBCA77) + words[2:]
    runs ^= runs >> 15
    blocks = range(0, len(runs), _BLOCK)
    return np.min([(multipliers * runs[start : start + _BLOCK]).min(axis=1) for start in blocks], axis=0)
