"""How the built-in corpora are split and sampled. It never changes, so that scores on them stay comparable."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from longdoc.data.copies import Unit
from longdoc.data.corpus import Document
from longdoc.data.strata import label_counts, leading_units, oldest_first, one_per_class, split_size

_STRATIFIED_LABELS = 4  # of a multi-label document, rarest first


def carve(
    documents: Sequence[Document], pool: list[Unit], shares: dict[str, float], seed: int
) -> dict[str, list[Unit]]:
    """The units that leave train, for each new split."""
    sizes = {split: split_size(documents, pool, share) for split, share in shares.items()}
    rng = random.Random(seed)
    rng.shuffle(pool)
    if dated := any(document.date for document in documents):
        pool = oldest_first(documents, pool[::-1])[::-1]
    else:
        _, pool = one_per_class(documents, pool)
    carved = {}
    for done, (split, wanted) in enumerate(sizes.items(), 1):
        order = pool if dated else _stratified_order(documents, pool, rng, lead=wanted)
        spare = len(order) - (len(sizes) - done) - dated  # later splits need a unit each, and so does a dated train
        carved[split] = leading_units(order, wanted, skip_large=not dated)[: max(spare, 0)]
        gone = {unit[0] for unit in carved[split]}
        pool = [unit for unit in pool if unit[0] not in gone]
    return carved


def subset(documents: Sequence[Document], count: int, *, seed: int, keep_every_class: bool = False) -> list[Document]:
    """A stratified subset in the original order. It exceeds `count` only where keeping every class needs that."""
    units = [[position] for position in range(len(documents))]
    rng = random.Random(seed)
    rng.shuffle(units)
    chosen, rest = one_per_class(documents, units) if keep_every_class else ([], units)
    wanted = max(count - len(chosen), 0)
    chosen += _stratified_order(documents, rest, rng, lead=0 if keep_every_class else wanted)[:wanted]
    return [documents[position] for (position,) in sorted(chosen)]


def _stratified_order(documents: Sequence[Document], units: list[Unit], rng: random.Random, *, lead: int) -> list[Unit]:
    """An order in which every prefix holds the classes in proportion. One of each class leads, if `lead` allows.

    Units are grouped by their rarest label, then by the next rarest, and each group is spread evenly over the order.
    """
    labels = {unit[0]: set(label_counts(documents, unit)) for unit in units}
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
