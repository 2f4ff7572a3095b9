"""An evaluation, for the terminal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from tabulate import tabulate

from longdoc.results import metrics

_LARGEST_MATRIX = 25  # classes that fit across a terminal


def format_evaluation(result: dict[str, Any]) -> str:
    lines, seen, total = [], result["seen_in_training"], result["documents"]
    parts = {"unseen documents": result["unseen"], "all, seen ones included": result} if seen else {"model": result}
    if seen == total:
        lines.append("The model was trained on all of these documents, or on near-copies, so there is no fair score.")
    elif seen:
        lines.append(f"The model was trained on {seen:,} of these documents, or on near-copies. Go by the first row.")
    parts["other model"] = result.get("against", {})
    table = {
        title: part["metrics"] | part["interval"] | {"documents": part["documents"]}
        for title, part in parts.items()
        if part
    }
    heading = " The most confident mistakes:" if result["mistakes"] else ""
    lines += [
        metrics.format_scores(table | {"majority class": result["majority"]}),
        *_remarks(result),
        f"\n{result['mistake_count']:,} of {total:,} documents are wrong.{heading}",
    ]
    # As repr, so that no control character of a user's file reaches the terminal.
    lines += [
        f"  {one['confidence']:6.1%}  {one['id']!r}: predicted {one['prediction']!r}, labelled {one['label']!r}"
        for one in result["mistakes"]
    ]
    return "\n".join(lines)


def _remarks(result: dict[str, Any]) -> Iterator[str]:
    if against := result.get("against"):
        lead, low, high = (100 * value for value in against["difference"].values())
        verdict = "The model is better" if low > 0 else "The other is better" if high < 0 else "Neither is shown better"
        yield (
            f"\n{verdict}: the model's macro F1 minus the other's is {lead:+.1f}, with a paired 95% interval of "
            f"{low:+.1f} to {high:+.1f}.\nOf {against['documents']:,} documents that are new to both, the model alone "
            f"is right on {against['only_model_right']:,}, and the other alone on {against['only_other_right']:,}."
        )
    if (accepted := result.get("accepted")) and accepted["documents"]:
        share = accepted["right"] / accepted["documents"]
        yield f"\nAccepted: {accepted['documents']:,} of {accepted['of']:,} new documents, {share:.1%} of them right."
    if not result["confusion"]:
        return
    names, counts = list(map(repr, result["per_class"])), np.array(result["confusion"])
    if len(names) <= _LARGEST_MATRIX:
        numbers = [str(number) for number in range(1, len(names) + 1)]
        lines = zip(numbers, names, counts.tolist(), strict=True)
        table = [[number, name, *(str(one or ".") for one in line)] for number, name, line in lines]
        options: dict[str, Any] = {"disable_numparse": True, "colalign": ["right", "left", *["right"] * len(names)]}
        yield "\nRows are the given label, and columns the prediction:"
        yield tabulate([["", "", *numbers], *table], tablefmt="plain", **options)
        return
    np.fill_diagonal(counts, 0)
    yield "\nThe commonest confusions (--json has the whole matrix):"
    for cell in np.argsort(-counts, axis=None, kind="stable")[: min(np.count_nonzero(counts), 10)].tolist():
        yield f"  {counts.flat[cell]:6,}  labelled {names[cell // len(names)]}, predicted {names[cell % len(names)]}"
