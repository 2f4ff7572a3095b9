"""An audit as text for a terminal."""

import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from longdoc.data.audit.probes import WINDOW_WORDS
from longdoc.data.audit.summary import Audit
from longdoc.data.cleaning import some
from longdoc.data.copies import SIMILARITY
from longdoc.data.corpus import SPLITS, title_of

_WIDTH = 100
_MOST_CLASSES = 30


def format_audit(audit: Audit) -> str:
    sizes = ", ".join(f"{count:,} {split}" for split, count in audit.documents.items())
    kind = "labels (multi-label)" if audit.multilabel else "classes"
    sections = {
        "Lengths": _lengths(audit),
        "Classes": _classes(audit),
        "Duplicates": _duplicates(audit),
        "Signal and shortcuts": _probes(audit),
        "Notes": _bullets(audit.notes),
        "Findings": _bullets(audit.findings),
    }
    heading = f"{title_of(audit.name)}: {sizes} documents; {len(audit.classes):,} {kind}; language {audit.language}"
    bodies = [f"{title}\n" + textwrap.indent("\n".join(lines), "  ") for title, lines in sections.items() if lines]
    return "\n\n".join([heading, *bodies])


def _lengths(audit: Audit) -> list[str]:
    rows = [["", "shortest", "median", "95th percentile", "longest", *audit.lengths.words.bands]]
    for unit, spread in (("words", audit.lengths.words), ("tokens", audit.lengths.tokens)):
        if spread:
            figures = (spread.shortest, spread.median, spread.percentile_95, spread.longest)
            rows.append([unit, *(f"{n:,}" for n in figures), *(f"{share:.1%}" for share in spread.bands.values())])
    if not (cut := audit.lengths.truncation):
        return [*_table(rows), "Tokens were not counted."]
    remark = (
        f"Truncation at {cut.max_tokens:,} tokens cuts {cut.documents_cut:.1%} of the documents "
        f"and loses {cut.tokens_lost:.1%} of the text."
    )
    if cut.documents_counted < sum(audit.documents.values()):
        remark += f" Tokens were counted in a sample of {cut.documents_counted:,} documents, and estimated in the rest."
    return _table(rows) + textwrap.wrap(remark, _WIDTH)


def _classes(audit: Audit) -> list[str]:
    commonest = sorted(audit.classes, key=lambda label: -audit.classes[label]["train"])
    splits = [split for split in SPLITS if audit.documents[split]]
    rows = [["", *splits]]
    for label in commonest[:_MOST_CLASSES]:
        counts = audit.classes[label]
        rows.append([label, *(f"{counts[s]:,} ({counts[s] / audit.documents[s]:5.1%})" for s in splits)])
    hidden = commonest[_MOST_CLASSES:]
    return _table(rows) + ([f"Rarer classes: {some(hidden)}."] if hidden else [])


def _duplicates(audit: Audit) -> list[str]:
    kinds = {"copies": audit.duplicates.copies, "with near-copies": audit.duplicates.near_copies}
    rows = [["", "repeats", "label conflicts", *audit.duplicates.copies.overlap]]
    for kind, found in kinds.items():
        rows.append([kind, *(f"{n:,}" for n in (found.documents, found.conflicting_sets, *found.overlap.values()))])
    remark = f"Near-copies share about {SIMILARITY:.0%} of their three-word runs, or more."
    if examples := audit.duplicates.near_copies.examples:
        remark += f" One set: {some(examples[0])}."
    return _table(rows) + textwrap.wrap(remark, _WIDTH)


def _probes(audit: Audit) -> list[str]:
    probes = audit.probes
    rows = [["", "macro F1", "chance", ""]]
    for probe in probes.signal + probes.shortcuts:
        verdict = "shortcut" if probe.flagged else ""
        rows.append([probe.name, f"{100 * probe.macro_f1:.1f}", f"{100 * probe.chance:.1f}", verdict])
    remark = (
        f"Linear probes, fitted on {probes.train_documents:,} train documents and scored on "
        f"{probes.validation_documents:,} validation documents. Start, middle and end are {WINDOW_WORDS} words each, "
        "or a third of a shorter document."
    )
    if probes.classes < len(audit.classes):
        remark += f" They cover the {probes.classes} commonest classes of train."
    return _table(rows) + textwrap.wrap(remark, _WIDTH)


def _bullets(items: Sequence[str]) -> list[str]:
    return [textwrap.fill(item, _WIDTH, initial_indent="- ", subsequent_indent="  ") for item in items]


def _table(rows: list[list[str]]) -> list[str]:
    alignment = ["left", *["right"] * (len(rows[0]) - 1)]
    table = tabulate(rows, tablefmt="plain", colalign=alignment, disable_numparse=True)
    return table.splitlines()
