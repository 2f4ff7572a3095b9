"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Callable

from longdoc.results.pages import environment
from longdoc.results.report import plots, wording
from longdoc.results.report.comparison import Comparison, Report
from longdoc.results.report.published import beside_papers


def render_page(report: Report) -> str:
    templates = environment()
    templates.globals.update(
        wording=wording, plots=plots, beside_papers=beside_papers, difference_axis=_difference_axis
    )
    return templates.get_template("report.html").render(report=report)


def _difference_axis(comparison: Comparison) -> Callable[[float], str]:
    """Maps a difference from the best to a CSS position, on one scale for all the rows."""
    intervals = [row.difference for row in comparison.rows if row.difference]
    low = min([-comparison.margin, *(interval.low for interval in intervals)]) - 0.005
    high = max([0, *(interval.high for interval in intervals)]) + 0.005
    return lambda difference: f"{(difference - low) / (high - low):.1%}"
