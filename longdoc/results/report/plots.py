"""The page's plots, as SVG. They mark a method by its number and colour, and leave all names to the page."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from longdoc.results.report import wording
from longdoc.results.report.badges import DIAMETER, badge_places
from longdoc.results.report.comparison import Comparison
from longdoc.results.result import Hardware

COLOURS = ("#1f5fbf", "#d1620b", "#17825d", "#b3306f", "#6b4fbb", "#0b8094", "#8a6d00", "#c0362c", "#55626f", "#5c8a12")
MUTED = "#667085"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "longdoc",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5ccd6",
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f4",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}
SHORTEST_SECONDS = 1e-3  # a logarithmic axis has no zero
COSTS = {"train_seconds": "training", "predict_seconds": "prediction"}


@dataclass
class Plot:
    title: str
    caption: str
    svg: str


class Mark(NamedTuple):
    x: float
    score: float
    row: int


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def cost_plot(comparison: Comparison, cost: str, hardware: Hardware) -> Plot:
    def draw(axes: Axes) -> list[Mark]:
        rows = {index: row for index, row in enumerate(comparison.rows) if row.hardware == hardware}
        times = {index: max(getattr(row.cost, cost), SHORTEST_SECONDS) for index, row in rows.items()}
        for index, row in rows.items():
            axes.vlines(times[index], row.interval.low, row.interval.high, color=colour(index), alpha=0.5)
        best = comparison.best.scores.mean
        axes.axhspan(best - comparison.margin, best, color=colour(0), alpha=0.08, linewidth=0)
        axes.set_xscale("log")
        axes.set_xlim(min(times.values()) / 2, max(times.values()) * 2)
        ticks = _time_ticks(*axes.get_xlim())
        axes.xaxis.set_major_locator(FixedLocator(ticks))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticklabels([wording.duration(tick).replace(".0 ", " ") for tick in ticks])
        axes.set_xlabel(f"{COSTS[cost].capitalize()} time (logarithmic)")
        return [Mark(times[index], row.scores.mean, index) for index, row in rows.items()]

    caption = f"Bars are {wording.confidence(comparison)} intervals, and the band is the margin. On {hardware}."
    return Plot(f"Quality against {COSTS[cost]} cost", caption, _render(draw))


def length_plot(comparison: Comparison) -> Plot:
    def draw(axes: Axes) -> list[Mark]:
        bands = comparison.key.bands
        count, marks = len(comparison.rows), []
        for index, row in enumerate(comparison.rows):
            scores = comparison.key.f1_by_length(row.predicted)
            nudge = min(0.085, 0.6 / count) * (index - (count - 1) / 2)  # keeps equal scores apart
            positions = [band + nudge for band in range(len(bands))]
            axes.plot(positions, scores, color=colour(index), alpha=0.7)
            marks += [Mark(position, score, index) for position, score in zip(positions, scores, strict=True)]
        labels = [f"{band.shortest:,}–{band.longest:,}\nn = {band.members.sum():,}" for band in bands]
        axes.set_xticks(range(len(bands)), labels)
        axes.set_xlim(-0.4, len(bands) - 0.6)
        axes.set_xlabel("Words in the document")
        return marks

    caption = "The mix of classes changes with length, so compare methods within a band, rather than the bands."
    return Plot("Quality by document length", caption, _render(draw, width=11))


def _add_badges(axes: Axes, marks: Sequence[Mark]) -> None:
    """The axes must have their final size and limits."""
    places = badge_places(axes.transData.transform([mark[:2] for mark in marks]), axes.bbox.get_points())
    number = {"color": "white", "fontsize": 8, "fontweight": "bold", "ha": "center", "va": "center_baseline"}
    for mark, (x, y) in zip(marks, axes.transData.inverted().transform(places), strict=True):
        axes.plot([mark.x, x], [mark.score, y], color=colour(mark.row), linewidth=0.8, zorder=3)
        axes.plot(x, y, "o", markersize=DIAMETER, color=colour(mark.row), markeredgecolor="white", zorder=4)
        axes.text(x, y, str(mark.row + 1), number, zorder=5)


def _time_ticks(low: float, high: float) -> Sequence[float]:
    round_times = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 60, 180, 600, 1800, 7200, 21600, 86400, 360000)
    ticks = [time for time in round_times if low <= time <= high]
    return ticks[:: len(ticks) // 8 + 1] if len(ticks) > 1 else [low, (low * high) ** 0.5, high]


def _render(draw: Callable[[Axes], list[Mark]], width: float = 5.4) -> str:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's own style may ask for LaTeX or a dark page
        matplotlib.rcParams.update(STYLE)
        figure = Figure(figsize=(width, 3.6), dpi=72, layout="constrained")  # a pixel is then a point
        axes = figure.subplots()
        marks = draw(axes)
        across, scores, rows = zip(*marks, strict=True)
        axes.scatter(across, scores, s=12, c=[colour(row) for row in rows], zorder=3)
        axes.margins(y=0.08)
        axes.set_ylabel("Test macro F1")
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        axes.autoscale(False)
        _add_badges(axes, marks)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
