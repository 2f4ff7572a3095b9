"""Our scores beside a paper's, in that paper's own metrics."""

from dataclasses import dataclass

from longdoc.results import metric_title
from longdoc.results.report.comparison import ComparedMethod, Comparison
from longdoc.results.report.grouping import group_by
from longdoc.results.result import Published


@dataclass
class Beside:
    title: str
    cells: list[list[str]]  # the header first
    caption: str


def beside_papers(comparison: Comparison) -> list[Beside]:
    """One table for each paper whose experiment the rows came from."""
    pairs = [(row, paper) for row in comparison.rows if (paper := row.result.published)]
    return [_table(same) for same in group_by(pairs, lambda pair: (pair[1].source, *pair[1].scores))]


def _table(pairs: list[tuple[ComparedMethod, Published]]) -> Beside:
    first, paper = pairs[0]
    cells = [["Method", *map(metric_title, paper.scores)]]
    for row, own in pairs:
        ours = row.test.model_dump()
        cells.append([row.name, *(f"{_percent(ours.get(name))} ({_percent(one)})" for name, one in own.scores.items())])
    caption = ["Our test scores in percent, with the published ones in brackets.", paper.remark]
    if first.result.scale != "full":
        caption.append(
            f"At scale {first.result.scale} the data and the encoder are smaller, so they are not comparable."
        )
    return Beside(f"Beside {paper.source}", cells, " ".join(filter(None, caption)))


def _percent(score: float | None) -> str:
    return "none" if score is None else f"{100 * score:.2f}"
