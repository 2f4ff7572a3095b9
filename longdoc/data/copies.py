"""Copies and near-copies among documents, found in time that is linear in the text."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from longdoc.data.corpus import Document
from longdoc.data.words import WORDS

Unit = list[int]  # positions of documents that must stay together
Signatures = NDArray[np.uint8]  # a row for each text: a digest of its words, then a byte of each MinHash value
Shingles = NDArray[np.uint32]  # the hashes of a text's three-word runs

SIMILARITY = 0.6  # the least Jaccard index of near-copies' shingles. Changing one word in twelve leaves about this.

# Model folders keep signatures, so a change to how they are made is a change of format.
_DIGEST = 8
_HASHES = 128
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * _HASHES), dtype="<u4")[:, None] | np.uint32(1)
_BAND = 4  # texts are compared if this many hashes in a row agree
_BLOCK = 2048  # shingles hashed at once
_OPENING = 200  # characters
_MANY = 10  # documents
_MOST_CACHED = 500_000

_cached: dict[tuple[int, int], bytes] = {}  # splitting, folding and saving all ask for the same texts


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


def signatures(texts: Iterable[str]) -> Signatures:
    return np.frombuffer(bytearray().join(map(_signature, texts)), dtype=np.uint8).reshape(-1, _DIGEST + _HASHES)


def digests(rows: Signatures) -> list[bytes]:
    """Equal for texts that have the same words."""
    return [digest.tobytes() for digest in rows[:, :_DIGEST]]


def near_copy_sets(documents: Sequence[Document]) -> list[Unit]:
    """Every position, in sets joined by any chain of copies and near-copies. A template alone joins no documents."""
    rows = signatures(document.text for document in documents)
    links = equal_pairs(digests(rows))
    for members, is_template in _similar_sets(documents, rows):
        for found in _sets_beneath_template(documents, members) if is_template else [members]:
            links += [(found[0], member) for member in found[1:]]
    return connected(len(documents), links)


def training_signatures(documents: Sequence[Document]) -> Signatures:
    """What `seen_in_training` needs to know of the training documents: 136 bytes each, which hold no text."""
    rows = signatures(document.text for document in documents)
    templated = [member for members, is_template in _similar_sets(documents, rows) if is_template for member in members]
    rows[templated, _DIGEST:] = 0  # every new document would resemble these, so only their copies count
    return np.unique(rows, axis=0)


def seen_in_training(texts: Iterable[str], trained: Signatures) -> NDArray[np.bool_]:
    """Which texts have a copy or a near-copy among the documents that gave `training_signatures`."""
    rows = signatures(texts)
    known = set(digests(trained))
    seen = np.array([digest in known for digest in digests(rows)], dtype=bool)
    for earlier, later in _similar_pairs(np.concatenate([trained, rows])[:, _DIGEST:]):
        seen[later[(earlier < len(trained)) & (later >= len(trained))] - len(trained)] = True
    return seen


def _signature(text: str) -> bytes:
    key = hash(text), len(text)  # the text itself would never be freed
    if (signature := _cached.get(key)) is None:
        if len(_cached) >= _MOST_CACHED:
            _cached.clear()
        words = _encoded_words(text)
        digest = hashlib.sha256(b"".join(words)).digest()[:_DIGEST]
        signature = _cached[key] = digest + _minhash(_shingles(words)).tobytes()
    return signature


def _encoded_words(text: str) -> list[bytes]:
    return (" ".join(WORDS.split(text)) or text).encode(errors="replace").split()


def _shingles(words: list[bytes]) -> Shingles:
    hashes = np.fromiter(map(zlib.crc32, words + [b" "] * (3 - len(words))), dtype=np.uint32)
    runs = hashes[:-2] * np.uint32(0x9E3779B1) + hashes[1:-1] * np.uint32(0x85EBCA77) + hashes[2:]
    return runs ^ (runs >> np.uint32(15))


def _minhash(shingles: Shingles) -> NDArray[np.uint8]:
    blocks = range(0, len(shingles), _BLOCK)
    least = np.min([(_MULTIPLIERS * shingles[start : start + _BLOCK]).min(axis=1) for start in blocks], axis=0)
    return ((least * np.uint32(0x9E3779B1)) >> 24).astype(np.uint8)


def _similar_pairs(minhashes: NDArray[np.uint8]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Earlier and later positions. For each band a row is compared only with the first that shares it."""
    for band in np.ascontiguousarray(minhashes).view(f"u{_BAND}").T:
        _, firsts, buckets = np.unique(band, return_index=True, return_inverse=True)
        later = np.flatnonzero(firsts[buckets] != np.arange(len(band)))
        earlier = firsts[buckets[later]]
        similar = (minhashes[earlier] == minhashes[later]).mean(axis=1) >= SIMILARITY
        yield earlier[similar], later[similar]


def _chained(minhashes: NDArray[np.uint8]) -> list[Unit]:
    """The sets of two or more rows that are joined by similarity, whatever the order of the rows."""
    order = np.lexsort(minhashes.T)
    pairs = [order[earlier] * len(order) + order[later] for earlier, later in _similar_pairs(minhashes[order])]
    links = (divmod(pair, len(order)) for pair in np.unique(np.concatenate(pairs)).tolist())  # bands repeat pairs
    return [members for members in connected(len(order), links) if len(members) > 1]


def _similar_sets(documents: Sequence[Document], rows: Signatures) -> Iterator[tuple[Unit, bool]]:
    """Each set, and whether it is a template's: many documents of assorted classes, or much of one class."""
    sizes = Counter(label for document in documents for label in document.labels or [None])
    for members in _chained(rows[:, _DIGEST:]):
        [(labels, alike)] = Counter(tuple(sorted(documents[member].labels or ())) for member in members).most_common(1)
        assorted = len(members) >= _MANY and alike < 0.75 * len(members)
        large = len(members) >= _MANY or len(members) > max(2, len(documents) / 10)
        yield members, assorted or (large and alike > max(sizes[label] for label in labels or [None]) / 3)


def _sets_beneath_template(documents: Sequence[Document], members: Unit) -> list[Unit]:
    """Those that are near-copies even without the wording that most of them have."""
    shingles = [np.unique(_shingles(_encoded_words(documents[member].text))) for member in members]
    _, places, holders = np.unique(np.concatenate(shingles), return_inverse=True, return_counts=True)
    rare = np.split(holders[places] <= len(members) / 2, np.cumsum([len(found) for found in shingles]))
    own = {member: found[kept] for member, found, kept in zip(members, shingles, rare, strict=False) if kept.any()}
    positions = list(own)
    minhashes = np.array([_minhash(found) for found in own.values()], dtype=np.uint8).reshape(-1, _HASHES)
    most = max(2, len(members) / 10)  # more is a template again
    return [[positions[index] for index in found] for found in _chained(minhashes) if len(found) <= most]
