"""The page about one model, for someone who must decide whether to rely on it. It quotes no document."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from longdoc.results import Row
from longdoc.results.pages import environment
from longdoc.results.result import Result

Point = tuple[float, float]

_CLEAR_GAIN, _SMALL_GAIN = 0.02, 0.007  # of macro F1, from a doubling of the labels
_BINS, _SMALLEST_BIN = 10, 15


class Promise(NamedTuple):
    accuracy: float
    share: float
    labels_needed: int | None


@dataclass(frozen=True)
class Insights:
    """What the page needs beyond result.json."""

    confidence: np.ndarray  # of each held-out document
    right: np.ndarray
    promises: list[Promise]
    telling_words: dict[str, list[str]]
    words_are_own: bool  # and not those of the simple model
    learning_curve: list[Point]  # labels, and the simple model's macro F1
    doubtful: list[Row]


class _Chart(NamedTuple):
    """Positions are shares of the plot's width and height."""

    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def render_page(result: Result, insights: Insights) -> str:
    order = np.argsort(-insights.confidence, kind="stable")
    sure, right = insights.confidence[order], insights.right[order]
    sizes = np.unique(np.linspace(0.05, 1, 39) * len(right) // 1).astype(int).clip(1)
    bins = np.array_split(np.arange(len(right)), min(max(len(right) // _SMALLEST_BIN, 1), _BINS))
    calibration = [(sure[rows].mean(), right[rows].mean()) for rows in bins]
    curve = insights.learning_curve
    charts = {
        "coverage": _chart([(size / len(right), right[:size].mean()) for size in sizes], np.linspace(0, 1, 5)),
        "calibration": _chart(calibration, np.linspace(0, 1, 5), whole=True),
        "learning": curve and _chart(curve, [0, *(size for size, _ in curve[1:])], "{:,.0f}".format),
    }
    counts = result.data.documents
    labelled = counts.test if result.folds else counts.train + counts.validation
    return (
        environment()
        .get_template("model.html")
        .render(
            result=result,
            insights=insights,
            charts=charts,
            labelled=labelled,
            score=result.estimate or result.intervals["test"],
            accuracy=result.test.accuracy if result.test else right.mean(),
            calibration_gap=np.mean([abs(said - was) for said, was in calibration]),
            outlook=_outlook(curve, labelled),
        )
    )


def _chart(
    points: Sequence[Point], ticks: Sequence[float] | np.ndarray, name: Callable = "{:.0%}".format, whole: bool = False
) -> _Chart:
    """The vertical axis has four round steps that hold all points, or with `whole` it runs from 0 to 1."""
    xs, ys = np.transpose(points)
    for step in (0.25,) if whole else (0.01, 0.02, 0.05, 0.1, 0.2, 0.25):
        if ys.max() <= (low := max(min(ys.min() // step * step, 1 - 4 * step), 0)) + 4 * step + 1e-9:
            break
    return _Chart(
        list(zip(xs / ticks[-1], (ys - low) / (4 * step), strict=True)),
        [(tick / ticks[-1], name(tick)) for tick in ticks],
        [(index / 4, f"{low + index * step:.0%}") for index in range(5)],
    )


def _outlook(curve: Sequence[Point], labelled: int) -> tuple[str, str]:
    """Whether more labels would help, and why."""
    if len(curve) < 2:
        return "Likely", "There are too few documents to draw a learning curve."
    (fewer, before), (more, after) = curve[-2:]
    reason = (
        f"From {fewer:,} to {more:,} labels, a simple model's macro F1 moved by {100 * (after - before):+.1f} points."
    )
    if after - before < _SMALL_GAIN:
        return "Not much", reason
    if labelled > 3 * more:
        return "Perhaps", f"{reason} This model has {labelled:,}, so it stands to gain less."
    return "Yes" if after - before >= _CLEAR_GAIN else "A little", reason
