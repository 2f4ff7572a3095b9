"""Whether a document is like the training ones: by its words, and by the model's highest score for it."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from longdoc.data.corpus import Task
from longdoc.data.words import WordRules

_OPENING = 2000  # characters, which are enough to tell a language
_MOST_LEARNT = 3000  # documents
_RARE_WORDS, _LOW_SCORE = 0.005, 0.03  # the shares of ordinary documents that each test flags
_FEWEST_FOR_LENGTH = 200  # held-out documents, to learn how the score grows with the length
_FOREIGN = 0.6  # of the usual commonness; text in another language of the same script stays well below this
_MOST_FOREIGN = 0.02  # of ordinary documents may be taken for that
_LONG = 20_000  # characters, past which documents count as equally long
_LETTERS = [zlib.crc32(bytes([code])) for code in range(128)]  # garbled text falls apart into these, so none counts


@dataclass(frozen=True)
class Familiarity:
    words: np.ndarray  # sorted hashes of those in two training documents or more
    commonness: np.ndarray  # of each: the logarithm of how many documents have it
    least: np.ndarray  # of a familiar document: the mean commonness of its words, and its highest logit less the usual
    usual_score: np.ndarray = field(default_factory=lambda: np.zeros((2, 1)))  # log lengths, and the logit at each

    @classmethod
    def learn(
        cls, texts: Sequence[str], logits: np.ndarray, rows: slice | np.ndarray, task: Task, rules: WordRules
    ) -> tuple[Self, np.ndarray]:
        """`logits` are of the held-out `rows` of `texts`. It also tells which of those are familiar."""
        openings = [text[:_OPENING] for text in texts]
        distinct = list(dict.fromkeys(openings))
        sample = distinct[:: math.ceil(len(distinct) / _MOST_LEARNT)]
        hashes = [_hashes(opening, rules) for opening in sample]
        words, holders = np.unique(np.concatenate([np.unique(own) for own in hashes]), return_counts=True)
        holders[np.isin(words, _LETTERS)] = 1
        among_others = np.log(np.maximum(holders - 1, 1))  # as if each document were new
        means = np.array([_mean_commonness(own, words, among_others) for own in hashes])

        # With two classes, or several labels, a low score is an ordinary answer and no sign of a new class.
        by_score = len(task.classes) > 2 and not task.multilabel
        rare = _lowest(means, _RARE_WORDS if by_score else _RARE_WORDS + _LOW_SCORE)
        foreign = min(_FOREIGN * np.median(means), np.quantile(means, _MOST_FOREIGN, method="lower"))
        lengths = _log_lengths(texts)[rows]
        usual_score = _by_length(lengths, logits.max(1))
        scores = logits.max(1) - np.interp(lengths, *usual_score)
        least = np.array([max(rare, foreign), _lowest(scores, _LOW_SCORE if by_score else 0)])

        usual = dict(zip(sample, means >= least[0], strict=True))
        familiar = np.array([usual.get(opening, True) for opening in openings])[rows] & (scores >= least[1])
        return cls(words[holders > 1], np.log(holders[holders > 1]).astype(np.float32), least, usual_score), familiar

    def unfamiliar(self, texts: Sequence[str], logits: np.ndarray, rules: WordRules) -> np.ndarray:
        means = [_mean_commonness(_hashes(text[:_OPENING], rules), self.words, self.commonness) for text in texts]
        scores = logits.max(1) - np.interp(_log_lengths(texts), *self.usual_score)
        return (np.array(means) < self.least[0]) | (scores < self.least[1])


def _log_lengths(texts: Sequence[str]) -> np.ndarray:
    return np.log1p([len(text[:_LONG].split()) for text in texts])


def _by_length(lengths: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The median length and score in each fifth of the documents by length.

    A short document scores low whatever its class, so without this the short ones would use up the allowed alarms.
    """
    parts = np.array_split(np.argsort(lengths), 5 if len(lengths) >= _FEWEST_FOR_LENGTH else 1)
    return np.transpose([(np.median(lengths[part]), np.median(scores[part])) for part in parts])


def _hashes(text: str, rules: WordRules) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, " ".join(rules.split(text)).encode(errors="replace").split()), dtype=np.uint32)


def _mean_commonness(hashes: np.ndarray, words: np.ndarray, commonness: np.ndarray) -> float:
    if not len(hashes) or not len(words):
        return 0.0
    nearest = np.searchsorted(words, hashes).clip(max=len(words) - 1)
    return float(commonness[nearest] @ (words[nearest] == hashes) / len(hashes))


def _lowest(values: np.ndarray, share: float) -> float:
    """A new value falls below this with a chance of at most `share`. Too few values can promise that of nothing."""
    rank = int(share * (len(values) + 1))
    # The allowance keeps rounding from flagging a whole class of documents that score alike.
    return float(np.sort(values)[rank - 1]) - 1e-3 if rank else -math.inf
