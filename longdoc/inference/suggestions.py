"""Which unlabelled documents would teach a model most: those that it is unsure of, and that differ from each other."""

import heapq
from collections.abc import Iterable

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from longdoc.data.words import WORDS
from longdoc.errors import LongdocError
from longdoc.inference.model_folder import SavedModel
from longdoc.models.cascade import margins
from longdoc.results import Row
from longdoc.results.evaluation import with_seen

MOST = 1000
_CANDIDATES_FOR_EACH, _MOST_CANDIDATES = 5, 2500
_COMPARED_WORDS = 2000  # of each candidate


def worth_labelling(rows: Iterable[tuple[Row, str]], saved: SavedModel, count: int) -> list[tuple[Row, str]]:
    """Some of these rows with their texts, the most useful first. Only the candidates are held in memory."""
    if not 1 <= count <= MOST:
        raise LongdocError(f"A count of {count} cannot work: ask for 1 to {MOST:,} documents, and train in between.")

    def clarity(pair: tuple[Row, str]) -> float:
        probabilities = np.array([list(pair[0]["probabilities"].values())])
        return margins(probabilities - (saved.calibrator.thresholds or 0), saved.model.task.multilabel)[0]

    hashes: set[int] = set()

    def is_first_copy(text: str) -> bool:
        before = len(hashes)
        hashes.add(hash(text))
        return len(hashes) > before

    new = (
        (row, text)
        for row, text, seen in with_seen(rows, saved.training_data.get("signatures"))
        if not seen and "problem" not in row and is_first_copy(text)
    )
    if not (candidates := heapq.nsmallest(min(_CANDIDATES_FOR_EACH * count, _MOST_CANDIDATES), new, key=clarity)):
        raise LongdocError("There is nothing to suggest: each document is empty, unreadable or already trained on.")
    return [candidates[index] for index in _varied([text for _, text in candidates], count)]


def _varied(texts: list[str], count: int) -> list[int]:
    """Each choice is the text that adds most to how closely the chosen ones resemble all: greedy facility location."""
    counter = HashingVectorizer(analyzer=WORDS.split, alternate_sign=False, norm=None, dtype=np.float32)
    counts = counter.transform(WORDS.first(text, _COMPARED_WORDS) for text in texts)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    gains, chosen = (vectors @ vectors.T).toarray(), list[int]()
    for _ in range(min(count, len(texts))):
        totals = gains.sum(1)
        totals[chosen] = -1
        chosen.append(int(totals.argmax()))
        gains = np.maximum(gains - gains[chosen[-1]], 0)
    return chosen
