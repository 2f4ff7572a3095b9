"""The views that counts of terms give of a document, and the model that adds up experts on them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from longdoc.data.corpus import Task
from longdoc.data.words import WordRules
from longdoc.models.base import Model, Scores, State
from longdoc.models.experts.counts import LONGEST_PHRASE, Counts, Vocabulary, WordSequences
from longdoc.models.experts.expert import Expert, Features, experts_in, state_of, total_scores, unit_rows, with_values
from longdoc.models.lexicon import Lexicon

PASSAGE = 80  # words and punctuation marks; a passage starts halfway through the one before
_EXPLAINER = "explainer"


def _damped(counts: sparse.csr_array, slope: float = 1.0) -> Features:
    return Features(with_values(counts, 1 + slope * np.log(counts.data)))


def present(counts: sparse.csr_array) -> sparse.csr_array:
    return with_values(counts, np.ones_like(counts.data))


def _first(counts: Counts, words: int) -> Features:
    return _damped(counts.within(counts.starts, np.minimum(counts.starts + words, counts.ends), 2))


def _last(counts: Counts, words: int) -> Features:
    return _damped(counts.within(np.maximum(counts.ends - words, counts.starts), counts.ends, 2))


def _style(counts: Counts) -> Features:
    """The root of each word's share of the document, and in the last column the logarithm of the length."""
    words, lengths = counts.whole(1), (counts.ends - counts.starts + 1).astype(np.float32)
    shares = with_values(words, np.sqrt(words.data / np.repeat(lengths, np.diff(words.indptr))))
    return Features(sparse.hstack([shares, sparse.csr_array(np.log(lengths)[:, None])], format="csr"))


def _passages(counts: Counts) -> Features:
    step = PASSAGE // 2
    numbers = np.maximum(-((counts.starts - counts.ends) // step) - 1, 1)
    bounds, owner = np.cumsum([0, *numbers]), np.repeat(np.arange(len(numbers)), numbers)
    starts = counts.starts[owner] + step * (np.arange(len(owner)) - bounds[owner])
    return Features(present(counts.within(starts, np.minimum(starts + PASSAGE, counts.ends[owner]), 2)), bounds)


# Saved models name these, so a view never changes: a new one takes a new name.
VIEWS: dict[str, Callable[[Counts], Features]] = {
    "words": lambda counts: _damped(counts.whole(1)),
    "characters": lambda counts: _damped(counts.pieces),
    "first 60": partial(_first, words=60),
    "first 200": partial(_first, words=200),
    "last 100": partial(_last, words=100),
    "style": _style,
    "presence": lambda counts: Features(unit_rows(present(counts.terms(LONGEST_PHRASE)))),
    "terms": lambda counts: _damped(sparse.hstack([counts.terms(2), counts.pieces], format="csr"), 0.5),
    "passages": _passages,
}


def word_sequences(texts: Sequence[str], rules: WordRules) -> WordSequences:
    return WordSequences.of(texts, partial(rules.split, punctuation=True))


@dataclass
class SparseModel(Model):
    task: Task
    rules: WordRules
    vocabulary: Vocabulary
    experts: dict[str, Expert]
    explainer: Expert | None = None  # gives the evidence, even if the blend dropped it; by default "words" does

    def score(self, texts: Sequence[str]) -> Scores:
        counts = Counts(self.vocabulary, word_sequences(texts, self.rules))
        logits = total_scores(self.experts, lambda view: VIEWS[view](counts))
        return Scores(logits, [[(0, len(text))] for text in texts])

    def lexicon(self) -> Lexicon | None:
        if not (expert := self.explainer or self.experts.get("words")):
            return None
        weight, vocabulary = sparse.diags_array(expert.idf) @ expert.weight, self.vocabulary
        pairs = vocabulary.phrases[0][: weight.shape[0] - len(vocabulary.words)]
        return Lexicon.of(self.rules, True, vocabulary.word_numbers, pairs, weight, self.task.multilabel)

    def state(self) -> State:
        explainer = {_EXPLAINER: self.explainer} if self.explainer else {}
        state, vocabulary = state_of(self.experts | explainer), self.vocabulary
        files = {"terms.json": json.dumps({"words": vocabulary.words}, ensure_ascii=False)}
        phrases = {f"phrases.{length}": keys for length, keys in enumerate(vocabulary.phrases, 2)}
        settings = state.settings | {"words": self.rules.model_dump(mode="json")}
        return replace(
            state, settings=settings, files=files, arrays=state.arrays | phrases | {"pieces": vocabulary.pieces}
        )

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        terms = json.loads(state.files["terms.json"])
        phrases = [state.arrays[f"phrases.{length}"] for length in range(2, LONGEST_PHRASE + 1)]
        vocabulary = Vocabulary(terms["words"], phrases, state.arrays["pieces"])
        experts = experts_in(state)
        explainer = experts.pop(_EXPLAINER, None)
        return cls(task, WordRules(**state.settings["words"]), vocabulary, experts, explainer)
