"""Dividing documents into train, validation and test, and drawing stratified subsets of them."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from longdoc.data.corpus import SPLITS, Document

Unit = list[int]  # positions of documents that must stay together

_OPENING = 200  # characters
_STRATIFIED_LABELS = 4  # of a multi-label document, rarest first


def text_keys(documents: Sequence[Document]) -> list[str | bytes]:
    """A key per document, equal for texts that differ only in case and white space."""
    openings = ["".join(d.text.split(None, _OPENING)[:_OPENING]).casefold()[:_OPENING] for d in documents]
    counts = Counter(openings)
    return [  # reading every text whole would take longer than loading it
        hashlib.sha256("".join(document.text.split()).casefold().encode()).digest() if counts[opening] > 1 else opening
        for document, opening in zip(documents, openings, strict=True)
    ]


def equal_pairs(keys: Sequence[object]) -> list[tuple[int, int]]:
    """The position of each repeated key, paired with that of its first use. None equals nothing."""
    first: dict[object, int] = {}
    pairs = ((first.setdefault(key, position), position) for position, key in enumerate(keys) if key is not None)
    return [(earlier, later) for earlier, later in pairs if earlier != later]


def connected(count: int, links: Iterable[tuple[int, int]]) -> list[Unit]:
    """The positions below `count`, in sets joined by any chain of links."""
    parents = list(range(count))

    def root(position: int) -> int:
        while parents[position] != position:
            parents[position] = parents[parents[position]]
            position = parents[position]
        return position

    for first, second in links:
        parents[root(second)] = root(first)
    units = defaultdict(list)
    for position in range(count):
        units[root(position)].append(position)
    return list(units.values())


def split_documents(
    documents: Sequence[Document], *, validation_share: float, test_share: float, seed: int
) -> tuple[dict[str, list[Document]], list[str]]:
    """Each split's documents in their original order, and notes. Given splits are kept; missing ones leave train."""
    keys, groups = text_keys(documents), [document.group for document in documents]
    units = connected(len(documents), equal_pairs(keys) + equal_pairs(groups))
    places = [document.split or "train" for document in documents]
    for unit in units:
        given = next((places[position] for position in unit if documents[position].split), "train")
        for position in unit:
            places[position] = documents[position].split or given

    pool = [kept for unit in units if (kept := [position for position in unit if places[position] == "train"])]
    shares = {"test": test_share, "validation": validation_share}
    missing = {split: share for split, share in shares.items() if split not in places}
    for split, unit in _carve(documents, pool, missing, random.Random(seed)):
        for position in unit:
            places[position] = split

    splits: dict[str, list[Document]] = {split: [] for split in SPLITS}
    for document, place in zip(documents, places, strict=True):
        splits[place].append(document)
    notes = _placement_notes(documents, missing)
    notes += _overlap_notes(keys, places, "a copy") + _overlap_notes(groups, places, "a member of their group")
    return splits, notes


def subset(documents: Sequence[Document], count: int, *, seed: int, keep_every_class: bool = False) -> list[Document]:
    """A stratified subset in the original order. It exceeds `count` only where keeping every class needs that."""
    units = [[position] for position in range(len(documents))]
    rng = random.Random(seed)
    rng.shuffle(units)
    chosen, rest = _one_per_class(documents, units) if keep_every_class else ([], units)
    wanted = max(count - len(chosen), 0)
    chosen += _stratified_order(documents, rest, rng, lead=0 if keep_every_class else wanted)[:wanted]
    return [documents[position] for (position,) in sorted(chosen)]


def _labels(documents: Sequence[Document], unit: Unit) -> set[str]:
    return {label for position in unit for label in documents[position].labels or ()}


def _carve(
    documents: Sequence[Document], pool: list[Unit], shares: dict[str, float], rng: random.Random
) -> list[tuple[str, Unit]]:
    """The units that leave train, each with its new split."""
    total = sum(map(len, pool))
    classes = set().union(*(_labels(documents, unit) for unit in pool))
    floor = max(1, min(len(classes), total // 4))  # a tiny corpus still scores every class
    dated = any(document.date for document in documents)
    rng.shuffle(pool)
    if dated:
        pool.sort(key=lambda unit: max(documents[position].date or "" for position in unit), reverse=True)
    else:
        _, pool = _one_per_class(documents, pool)

    moves = []
    for done, (split, share) in enumerate(shares.items(), 1):
        wanted = max(round(share * total), floor)
        order = pool if dated else _stratified_order(documents, pool, rng, lead=wanted)
        spare = len(order) - (len(shares) - done) - dated  # later splits need a unit each, and so does a dated train
        taken = _take(order, wanted, skip_large=not dated)[: max(spare, 0)]
        moves += [(split, unit) for unit in taken]
        gone = {unit[0] for unit in taken}
        pool = [unit for unit in pool if unit[0] not in gone]
    return moves


def _take(order: list[Unit], wanted: int, *, skip_large: bool) -> list[Unit]:
    """Leading units that hold about `wanted` documents, and at least one unit."""
    taken, size = [], 0
    for unit in order:
        if size >= wanted:
            break
        if not skip_large or size + len(unit) / 2 <= wanted:
            taken.append(unit)
            size += len(unit)
    return taken or sorted(order, key=len)[:1]


def _one_per_class(documents: Sequence[Document], units: list[Unit]) -> tuple[list[Unit], list[Unit]]:
    """The first unit of each class, and the other units."""
    firsts: list[Unit] = []
    others: list[Unit] = []
    seen: set[str] = set()
    for unit in units:
        labels = _labels(documents, unit)
        (others if labels <= seen else firsts).append(unit)
        seen |= labels
    return firsts, others


def _stratified_order(documents: Sequence[Document], units: list[Unit], rng: random.Random, *, lead: int) -> list[Unit]:
    """An order in which every prefix holds the classes in proportion. One of each class leads, if `lead` allows.

    Units are grouped by their rarest label, then by the next rarest, and each group is spread evenly over the order.
    """
    labels = {unit[0]: _labels(documents, unit) for unit in units}
    counts = Counter(label for unit_labels in labels.values() for label in unit_labels)
    rarest = {first: sorted(found, key=lambda label: (counts[label], label)) for first, found in labels.items()}

    def spread(members: list[Unit], depth: int) -> list[Unit]:
        if depth == _STRATIFIED_LABELS:
            return members
        strata = defaultdict(list)
        for unit in members:
            strata[tuple(rarest[unit[0]][depth : depth + 1])].append(unit)
        leading = depth == 0 and len(strata) <= lead
        ranked = []
        for label, stratum in strata.items():
            before, total, offset = 0, sum(map(len, stratum)), rng.random()
            for unit in spread(stratum, depth + 1) if label else stratum:
                ranked.append((0.0 if leading and not before else (before + offset * len(unit)) / total, unit))
                before += len(unit)
        return [unit for _, unit in sorted(ranked, key=lambda pair: pair[0])]

    return spread(units, 0)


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


def _overlap_notes(keys: Sequence[object], places: Sequence[str], relative: str) -> list[str]:
    found = {split: [key for key, place in zip(keys, places, strict=True) if place == split] for split in SPLITS}
    notes = []
    for earlier, later in combinations(SPLITS, 2):
        known = set(found[earlier]) - {None}
        if shared := sum(key in known for key in found[later]):
            notes.append(f"The given splits overlap. Documents of {later} with {relative} in {earlier}: {shared:,}.")
    return notes
