"""Whether the opening or the length alone does most of the work."""

from collections.abc import Iterator

import numpy as np

from longdoc.auto.problem import Learnt
from longdoc.auto.search import Search
from longdoc.auto.solvers import dense_ridge
from longdoc.auto.stack import Tier
from longdoc.models.experts.counts import Counts
from longdoc.results.metrics import macro_f1

_GAIN, _SHARE = 0.15, 0.85  # of macro F1 above chance, and of what all experts gain above it
_LONG = 200  # words; in shorter documents the opening is much of the text
_LENGTH_BANDS = 8
_MOST_CLASSES = 100


def shortcuts(search: Search, counts: Counts, opening: Learnt | None) -> Iterator[str]:
    stack, lengths = search.stack, counts.ends - counts.starts
    if stack.truth.shape[1] > _MOST_CLASSES:
        return
    bands = np.searchsorted(np.quantile(lengths, np.arange(1, _LENGTH_BANDS) / _LENGTH_BANDS), lengths)
    cues = {"length": dense_ridge(search.problem, np.eye(_LENGTH_BANDS)[bands])[2]}
    if opening and np.median(lengths) > _LONG:
        cues["opening (the first 60 words)"] = opening.scores
    shuffled = np.random.default_rng(0).permutation(stack.held_out[1])
    chance = macro_f1(stack.truth, shuffled, stack.task)
    for name, scores in cues.items():
        score = stack.alone(Tier({name: scores}, {}))
        if score - chance >= max(_GAIN, _SHARE * (stack.macro_f1 - chance)):
            yield (
                f"Possible shortcut: a document's {name} alone scores {100 * score:.1f}. Check that this is a fair "
                "sign of the label, and that new documents will have it too; `longdoc audit` shows more."
            )
