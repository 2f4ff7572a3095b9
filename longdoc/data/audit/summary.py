"""The whole audit: its measurements, and the findings drawn from them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from longdoc.data.audit.duplicates import Duplicates, find_duplicates
from longdoc.data.audit.lengths import CountTokens, Lengths, measure_lengths
from longdoc.data.audit.probes import Probes, run_probes
from longdoc.data.cleaning import some
from longdoc.data.corpus import SPLITS, Corpus

_MUCH_LOST = 0.25
_UNBALANCED = 10  # the commonest class over the rarest
_CLEAR_GAP = 0.05  # macro F1
_FEW_VALIDATION = 100


@dataclass(frozen=True)
class Audit:
    name: str
    language: str
    multilabel: bool
    documents: dict[str, int]  # by split
    classes: dict[str, dict[str, int]]  # documents by class, then by split
    lengths: Lengths
    duplicates: Duplicates
    probes: Probes
    findings: list[str]
    notes: list[str]  # from loading


def audit(corpus: Corpus, count_tokens: CountTokens | None, max_tokens: int = 512) -> Audit:
    """`count_tokens` gives each text's number of tokens. Without it, lengths are in words only."""
    splits = {split: getattr(corpus, split) for split in SPLITS}
    counts = {split: Counter(label for d in found for label in d.labels or ()) for split, found in splits.items()}
    classes = {label: {split: counts[split][label] for split in SPLITS} for label in corpus.task.classes}
    lengths = measure_lengths([d.text for found in splits.values() for d in found], count_tokens, max_tokens)
    duplicates, probes = find_duplicates(corpus), run_probes(corpus)
    return Audit(
        name=corpus.name,
        language=corpus.task.language,
        multilabel=corpus.task.multilabel,
        documents={split: len(found) for split, found in splits.items()},
        classes=classes,
        lengths=lengths,
        duplicates=duplicates,
        probes=probes,
        findings=[
            *_shortcut_findings(probes),
            *_duplicate_findings(duplicates),
            *_balance_findings(counts["train"]),
            *_signal_findings(lengths, probes),
        ],
        notes=corpus.notes,
    )


def _shortcut_findings(probes: Probes) -> Iterator[str]:
    best = max(probe.macro_f1 for probe in probes.signal)
    for probe in probes.shortcuts:
        if probe.flagged:
            cues = [f"{label} ({', '.join(map(repr, found))})" for label, found in probe.cues.items() if found]
            yield (
                f"Shortcut: the {probe.name} alone can score {100 * probe.macro_f1:.1f} macro F1, where chance scores "
                f"{100 * probe.chance:.1f} and the text at best {100 * best:.1f}. A model may learn this in place of "
                f"the content. Cues: {some(cues, 4)}."
            )


def _duplicate_findings(duplicates: Duplicates) -> Iterator[str]:
    copies, near = duplicates.copies, duplicates.near_copies
    if overlap := [f"{pair}: {count:,}" for pair, count in near.overlap.items() if count]:
        yield f"Copies or near-copies span the splits, which can raise scores ({'; '.join(overlap)})."
    for kind, repeats in (("copies", copies), ("copies or near-copies", near)):
        if repeats.conflicting_sets:
            example = some(repeats.conflicting_examples[0])
            yield f"Sets of {kind} whose labels conflict: {repeats.conflicting_sets:,}. One is {example}."
            break


def _balance_findings(counts: Counter[str]) -> Iterator[str]:
    (commonest, most), *_, (rarest, fewest) = counts.most_common()
    if most >= _UNBALANCED * fewest:
        yield (
            f"The classes are unbalanced: train has {most:,} documents of {commonest} and {fewest:,} of {rarest}. "
            "Judge by macro F1, and try train.class_weights=balanced."
        )


def _signal_findings(lengths: Lengths, probes: Probes) -> Iterator[str]:
    if (cut := lengths.truncation) and cut.tokens_lost >= _MUCH_LOST:
        yield f"Truncation at {cut.max_tokens:,} tokens would lose {cut.tokens_lost:.0%} of the text."
    start, *others = probes.signal
    best = max(others, key=lambda probe: probe.macro_f1)
    if not any(probe.beats_chance for probe in probes.signal):
        yield "No probe of the text clearly beats chance. The labels may be noisy, or the documents too few."
    elif best.macro_f1 - start.macro_f1 >= _CLEAR_GAP:
        yield (
            f"The {best.name} predicts better than the start ({100 * best.macro_f1:.1f} against "
            f"{100 * start.macro_f1:.1f} macro F1), so reading past the start may pay."
        )
    else:
        yield "The start predicts about as well as any other part, or better, so truncation may be hard to beat."
    if probes.validation_documents < _FEW_VALIDATION:
        yield f"The probes are scored on only {probes.validation_documents} documents, so their scores are rough."
