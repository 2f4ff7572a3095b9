"""Dividing documents into train, validation and test, or into folds, and drawing subsets of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from longdoc.data import benchmark_splits
from longdoc.data.cleaning import some
from longdoc.data.copies import Unit, connected, equal_pairs, near_copy_sets, text_keys
from longdoc.data.corpus import SPLITS, Document
from longdoc.data.strata import (
    Stratum,
    leading_units,
    oldest_first,
    one_per_class,
    shuffled,
    split_size,
    strata,
    stratified,
)

_LEFT_OUT = "left out"


def split_documents(
    documents: Sequence[Document], *, validation_share: float, test_share: float, seed: int, benchmark: bool = False
) -> tuple[dict[str, list[Document]], list[str]]:
    """Each split's documents in their original order, and notes. Given splits are kept; missing ones leave train.

    Except in a benchmark, a document is left out if a later split was given its copy, near-copy or group.
    """
    copies = connected(len(documents), equal_pairs(text_keys(documents))) if benchmark else near_copy_sets(documents)
    units = _with_groups(documents, copies)
    places = [document.split or "train" for document in documents]
    for unit in units:
        given = [split for position in unit if (split := documents[position].split)] or ["train"]
        home = given[0] if benchmark else max(given, key=SPLITS.index)
        for position in unit:
            split = documents[position].split or home
            places[position] = split if benchmark or split == home else _LEFT_OUT

    pool = [kept for unit in units if (kept := [position for position in unit if places[position] == "train"])]
    shares = {"test": test_share, "validation": validation_share}
    missing = {split: share for split, share in shares.items() if share and split not in places}
    for split, carved in (benchmark_splits.carve if benchmark else _carve)(documents, pool, missing, seed).items():
        for position in _positions(carved):
            places[position] = split

    splits: dict[str, list[Document]] = {place: [] for place in (*SPLITS, _LEFT_OUT)}
    for document, place in zip(documents, places, strict=True):
        splits[place].append(document)
    notes = _placement_notes(documents, missing) + _left_out_notes(splits.pop(_LEFT_OUT))
    if benchmark:
        groups = connected(len(documents), equal_pairs([document.group for document in documents]))
        notes += _overlap_notes(copies, places, "a copy") + _overlap_notes(groups, places, "a member of their group")
    return splits, notes


def carve_validation(documents: Sequence[Document], share: float, seed: int) -> tuple[list[Document], list[Document]]:
    """Train and validation, whatever splits the documents name. Validation is empty only if train can spare none."""
    units = _with_groups(documents, near_copy_sets(documents))
    held = set(_positions(_carve(documents, units, {"validation": share}, seed)["validation"]))
    train = [document for position, document in enumerate(documents) if position not in held]
    return train, [documents[position] for position in sorted(held)]


def fold_numbers(documents: Sequence[Document], folds: int, seed: int) -> NDArray[np.int64]:
    """Each document's fold, from 0. Folds are stratified or, with dates, blocks of time from the oldest.

    A group, or a set of copies and near-copies, is in one fold. With fewer of those than `folds` there are fewer folds.
    """
    units = shuffled(documents, _with_groups(documents, near_copy_sets(documents)), seed)
    numbers = np.zeros(len(documents), dtype=np.int64)
    deal = _blocks_of_time if any(document.date for document in documents) else _even_folds
    for unit, fold in deal(documents, units, min(folds, len(units))):
        numbers[unit] = fold
    return numbers


def subset(documents: Sequence[Document], count: int, *, seed: int, keep_every_class: bool = False) -> list[Document]:
    """A stratified subset in the original order. It exceeds `count` only where keeping every class needs that."""
    if count >= len(documents):
        return list(documents)
    units = shuffled(documents, ([position] for position in range(len(documents))), seed)
    chosen, rest = one_per_class(documents, units) if keep_every_class else ([], units)
    if count > len(chosen):
        chosen += stratified(documents, rest, count - len(chosen), every_class=not keep_every_class)
    return [documents[position] for position in sorted(_positions(chosen))]


def _positions(units: Iterable[Unit]) -> list[int]:
    return [position for unit in units for position in unit]


def _with_groups(documents: Sequence[Document], copies: list[Unit]) -> list[Unit]:
    links = [(members[0], member) for members in copies for member in members[1:]]
    return connected(len(documents), links + equal_pairs([document.group for document in documents]))


def _carve(
    documents: Sequence[Document], pool: list[Unit], shares: dict[str, float], seed: int
) -> dict[str, list[Unit]]:
    """The units that leave train, for each new split."""
    sizes = {split: split_size(documents, pool, share) for split, share in shares.items()}
    dated = any(document.date for document in documents)
    pool = shuffled(documents, pool, seed)
    pool = oldest_first(documents, pool)[1:] if dated else one_per_class(documents, pool)[1]  # train keeps these
    carved = {}
    for done, (split, wanted) in enumerate(sizes.items(), 1):
        if dated:
            taken = leading_units(pool[::-1], wanted, skip_large=False)
        else:  # from opposite ends, so that neither split moves when the other grows
            taken = stratified(documents, pool[::-1] if split == "test" else pool, wanted, every_class=True)
        carved[split] = taken[: max(len(pool) - (len(sizes) - done), 0)]  # later splits need a unit each
        gone = {unit[0] for unit in carved[split]}
        pool = [unit for unit in pool if unit[0] not in gone]
    return carved


def _even_folds(documents: Sequence[Document], units: list[Unit], folds: int) -> Iterable[tuple[Unit, int]]:
    """Each unit goes to the fold that has least of its rarest label, and of those to the smallest."""
    sizes = [0] * folds
    held: dict[Stratum, list[int]] = defaultdict(lambda: [0] * folds)
    for stratum, members in strata(documents, sorted(units, key=len, reverse=True)).items():
        for unit, counts in members:
            *_, fold = min(zip(held[stratum] if stratum else sizes, sizes, range(folds), strict=True))
            sizes[fold] += len(unit)
            for name, count in counts.items():
                held[name][fold] += count
            yield unit, fold


def _blocks_of_time(documents: Sequence[Document], units: list[Unit], folds: int) -> Iterable[tuple[Unit, int]]:
    fold, size, left = 0, 0, len(documents)
    for done, unit in enumerate(oldest_first(documents, units)):
        full = size + len(unit) / 2 > left / (folds - fold)
        if size and (full or len(units) - done < folds - fold):  # or else a later fold would be empty
            fold, size, left = fold + 1, 0, left - size
        size += len(unit)
        yield unit, fold


def _placement_notes(documents: Sequence[Document], carved: Iterable[str]) -> list[str]:
    notes = []
    unplaced = sum(document.split is None for document in documents)
    if unplaced < len(documents):
        notes += [f"No {split} split was given, so it was taken out of train." for split in carved]
        if unplaced:
            notes.append(f"Documents with no split: {unplaced:,}. They join their copies or group, or else train.")
    undated = sum(not document.date for document in documents)
    if undated < len(documents):
        if not carved:
            notes.append("The splits were given, so the dates are not used.")
        elif undated:
            notes.append(f"Documents with no date: {undated:,}. They count as the oldest.")
    return notes


def _left_out_notes(documents: Sequence[Document]) -> list[str]:
    return [
        f"Documents left out of {split} because {later} has a copy, a near-copy or a member of their group: "
        f"{len(ids):,} ({some(ids)}). dataset.benchmark=true keeps them."
        for split, later in (("train", "validation or test"), ("validation", "test"))
        if (ids := [document.id for document in documents if document.split == split])
    ]


def _overlap_notes(sets: list[Unit], places: Sequence[str], relative: str) -> list[str]:
    return [
        f"The given splits overlap. Documents of {later} with {relative} in {earlier}: {count:,}."
        for (earlier, later), count in overlaps(sets, places).items()
        if count
    ]


def overlaps(sets: list[Unit], places: Sequence[str]) -> dict[tuple[str, str], int]:
    """For each earlier and later split, how many documents of the later share a set with one of the earlier."""
    set_places = [[places[member] for member in members] for members in sets if len(members) > 1]
    return {
        (earlier, later): sum(found.count(later) for found in set_places if earlier in found)
        for earlier, later in combinations(SPLITS, 2)
    }
