"""Drawing units, the sets of documents that stay together, with each class in proportion."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from longdoc.data.copies import Unit, digests, signatures
from longdoc.data.corpus import Document

Stratum = str | tuple[str, ...]  # a label, a common combination of labels, or () for no label

_COMMON = 20  # documents


def shuffled(documents: Sequence[Document], units: Iterable[Unit], seed: int) -> list[Unit]:
    """A random order that follows from each unit's own text or group, so that no other row can change it."""
    texts = digests(signatures(document.text for document in documents))

    def draw(unit: Unit) -> bytes:
        groups = [group.encode(errors="replace") for position in unit if (group := documents[position].group)]
        return hashlib.sha256(b"%d %b" % (seed, min(groups or [texts[position] for position in unit]))).digest()

    return sorted(units, key=draw)


def oldest_first(documents: Sequence[Document], units: Iterable[Unit]) -> list[Unit]:
    """A unit is as new as its newest document."""
    return sorted(units, key=lambda unit: max(documents[position].date or "" for position in unit))


def label_counts(documents: Sequence[Document], unit: Unit) -> Counter[str]:
    return Counter(label for position in unit for label in documents[position].labels or ())


def split_size(documents: Sequence[Document], units: Sequence[Unit], share: float) -> int:
    """`share` of the documents, but more in a tiny corpus, so that every class is scored."""
    positions = [position for unit in units for position in unit]
    return max(round(share * len(positions)), min(len(label_counts(documents, positions)), len(positions) // 4), 1)


def one_per_class(documents: Sequence[Document], units: Iterable[Unit]) -> tuple[list[Unit], list[Unit]]:
    """The first unit of each class, and the other units."""
    firsts: list[Unit] = []
    others: list[Unit] = []
    seen: set[str] = set()
    for unit in units:
        labels = set(label_counts(documents, unit))
        (others if labels <= seen else firsts).append(unit)
        seen |= labels
    return firsts, others


def leading_units(order: list[Unit], wanted: int, *, skip_large: bool) -> list[Unit]:
    """Leading units that hold about `wanted` documents, and at least one unit."""
    taken, size = [], 0
    for unit in order:
        if size >= wanted:
            break
        if not skip_large or size + len(unit) / 2 <= wanted:
            taken.append(unit)
            size += len(unit)
    return taken or sorted(order, key=len)[:1]


def strata(documents: Sequence[Document], units: Sequence[Unit]) -> dict[Stratum, list[tuple[Unit, Counter[Stratum]]]]:
    """Each unit with its documents in each stratum, filed under its rarest stratum, rarest first.

    Rare ones are dealt first because they have the fewest ways to come out even (Sechidis et al., 2011).
    """
    combinations = {position: tuple(sorted(documents[position].labels or ())) for unit in units for position in unit}
    uses = Counter(combinations.values())
    own: dict[tuple[str, ...], list[Stratum]] = {
        labels: [*labels, labels] if not labels or (len(labels) > 1 and count >= _COMMON) else list(labels)
        for labels, count in uses.items()
    }
    totals = Counter(stratum for labels in combinations.values() for stratum in own[labels])
    rarity = {stratum: (total if stratum else math.inf, str(stratum)) for stratum, total in totals.items()}
    filed = defaultdict(list)
    for unit in units:
        counts: Counter[Stratum] = Counter(stratum for position in unit for stratum in own[combinations[position]])
        filed[min(counts, key=rarity.__getitem__)].append((unit, counts))
    return {stratum: filed[stratum] for stratum in sorted(filed, key=rarity.__getitem__)}


def stratified(documents: Sequence[Document], units: list[Unit], wanted: int, *, every_class: bool) -> list[Unit]:
    """About `wanted` documents with each label in proportion, early units first. A few more units change little."""
    filed = strata(documents, units)
    totals = Counter(stratum for members in filed.values() for _, counts in members for stratum in counts.elements())
    share = wanted / max(sum(map(len, units)), 1)
    taken: Counter[Stratum] = Counter()
    size = 0
    surplus = {}  # by how many documents a unit, half in, takes its stratum past its quota
    for stratum, members in filed.items():
        quota = share * totals[stratum] if stratum else taken[()] + wanted - size  # those with no label fill the rest
        passed = 0
        for unit, counts in members:
            over = taken[stratum] + counts[stratum] / 2 - quota
            leads = every_class and len(filed) <= wanted and not taken[stratum] and (over <= 0 or counts[stratum] == 1)
            if leads or over <= 0:
                surplus[unit[0]] = -math.inf if leads else over
                taken.update(counts)
                size += len(unit)
            else:
                surplus[unit[0]] = over + passed
                passed += counts[stratum]
    return leading_units(sorted(units, key=lambda unit: surplus[unit[0]]), wanted, skip_large=True)
