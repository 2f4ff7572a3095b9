"""How much each word, and each pair of words, speaks for each class. Evidence and telling words come from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise, repeat

import numpy as np
from scipy import sparse

from longdoc.data.words import WordRules

_MOST_DENSE = 12_000_000  # weights


@dataclass(frozen=True)
class Lexicon:
    rules: WordRules
    punctuation: bool  # marks are tokens too
    words: Mapping[str, int]
    pairs: np.ndarray  # sorted: the first word's number times the count of words, plus the second's
    weight: sparse.csc_array  # [words and then pairs, classes]
    partial: bool = False  # it is of one member of a blend, and does not tell what the others go by
    _columns: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        rules: WordRules,
        punctuation: bool,
        words: Mapping[str, int],
        pairs: np.ndarray,
        weight: sparse.csr_array,
        multilabel: bool,
    ) -> Lexicon:
        if weight.shape[1] == 2 and not multilabel:  # what speaks against one class speaks for the other
            weight = weight @ sparse.csr_array([[1, -1], [-1, 1]])
        return cls(rules, punctuation, words, pairs, sparse.csc_array(weight, dtype=np.float32))

    def terms_at(self, tokens: list[str]) -> np.ndarray:
        """[2, tokens]: the number of each word, and of the pair that it begins, or -1."""
        terms = np.full((2, len(tokens)), -1)
        words = terms[0] = np.fromiter(map(self.words.get, tokens, repeat(-1)), np.int64, len(tokens))
        if len(self.pairs):
            keys = words[:-1] * len(self.words) + words[1:]
            nearest = np.minimum(np.searchsorted(self.pairs, keys), len(self.pairs) - 1)
            terms[1, :-1] = np.where((self.pairs[nearest] == keys) & (words[1:] >= 0), nearest + len(self.words), -1)
        return terms

    def weights(self, column: int) -> np.ndarray:
        """Of every term for one class, as shares of its largest. The last is 0, for the term -1."""
        if (dense := self._columns.get(column)) is None:
            if len(self._columns) * self.weight.shape[0] > _MOST_DENSE:
                self._columns.clear()
            dense = np.append(self.weight[:, [column]].toarray(), np.float32(0))
            dense = self._columns[column] = dense / max(dense.max(), 1e-12)
        return dense

    def strongest(self, count: int) -> list[list[str]]:
        """Each class's words and pairs of the largest weight, without those that have a mark or repeat a word."""
        words, found = sorted(self.words, key=self.words.__getitem__), []
        for start, end in pairwise(self.weight.indptr.tolist()):
            weights, terms, chosen = self.weight.data[start:end], self.weight.indices[start:end], list[list[str]]()
            for term in terms[np.argsort(-weights)[: min(10 * count, (weights > 0).sum())]].tolist():
                numbers = [term] if term < len(words) else divmod(self.pairs[term - len(words)], len(words))
                parts = [words[number] for number in numbers]
                if all(part[0].isalnum() for part in parts) and not any({*parts} & {*one} for one in chosen):
                    chosen.append(parts)
            found.append([" ".join(parts) for parts in chosen[:count]])
        return found
