"""Ways to cut a document into spans. They work on offsets alone."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from longdoc.data.text import Positions, Span


def even(start: int, end: int, count: int) -> list[Span]:
    """`count` spans whose sizes differ by at most one. The first are the longer, and the last may be empty."""
    return list(pairwise(start - (start - end) * index // count for index in range(count + 1)))


def capped(spans: Iterable[Span], longest: int) -> list[Span]:
    """Cut each span evenly into as few as fit, and drop the empty ones."""
    return [
        piece for start, end in spans if end > start for piece in even(start, end, math.ceil((end - start) / longest))
    ]


def truncated(length: int, room: int, keep: str) -> list[Span]:
    """What fits: the "head", the "tail", or with "head_tail" a quarter from the head and the rest from the tail."""
    if length <= room:
        return [(0, length)]
    head = {"head": room, "tail": 0, "head_tail": room // 4}[keep]
    return [(start, end) for start, end in ((0, head), (length - (room - head), length)) if end > start]


def joined(cuts: Positions, shortest: int, longest: int) -> list[Span]:
    """The spans between cuts, such as sentences, with short ones joined to a neighbour and long ones cut."""
    first, *inner = cuts.tolist()
    kept = [first]
    for cut in inner:
        if cut == inner[-1] or min(cut - kept[-1], inner[-1] - cut) >= shortest:
            kept.append(cut)
    return capped(pairwise(kept), longest)


def overlapping(length: int, size: int, overlap: int) -> list[Span]:
    return [(start, min(start + size, length)) for start in range(0, max(length - overlap, 1), size - overlap)]


def parts_in_chunks(words: Positions, parts: int, max_words: int, max_tokens: int) -> list[list[Span]]:
    """Parts with equal numbers of words, each in equal chunks. `words` holds the token offsets between words."""
    result = []
    for first, last in even(0, len(words) - 1, parts):
        fewest = max(math.ceil((last - first) / max_words), math.ceil((words[last] - words[first]) / max_tokens), 1)
        # Words differ in tokens, so the fewest chunks may not fit. One or two more nearly always do.
        for count in range(fewest, fewest + 3):
            chunks = [(int(words[start]), int(words[end])) for start, end in even(first, last, count)]
            if all(end - start <= max_tokens for start, end in chunks):
                break
        result.append(capped(chunks, max_tokens))
    return result


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def total_length(spans: Sequence[Span]) -> int:
    return sum(end - start for start, end in spans)
