"""`longdoc report`: which method won, at what cost, and how sure that is."""

from collections.abc import Sequence
from pathlib import Path

from longdoc.errors import LongdocError
from longdoc.results.report import tables
from longdoc.results.report.comparison import Report, compare
from longdoc.results.report.grouping import group_by_test_data
from longdoc.results.report.page import render_page
from longdoc.results.report.runs import find_runs
from longdoc.storage import check_replaceable, write_text

__all__ = ["build_report", "write_report"]

# How each file opens, which tells an earlier report from a user's file of the same name.
_OPENINGS = {
    "report.html": r"(?s)<!doctype html>.{,1000}<title>longdoc report: ",
    "report.md": r"# Comparison of methods\n\n(- .*\n)*\n?## .*\n\n\*\*",
    "report.csv": r"comparison,name,dataset,scale,method,",
    "report.tex": r"% Needs \\usepackage\{booktabs,graphicx\}\.\n",
}


def build_report(paths: Sequence[Path], *, margin: float = 0.02, level: float = 0.05) -> Report:
    """Compare the finished runs at or under `paths`, separately for each test set."""
    if not 0 <= margin < 1:
        raise LongdocError(f"A margin of {margin} cannot work: give macro F1 as a fraction, such as 0.02.")
    if not 0 < level < 0.5:
        raise LongdocError(f"A level of {level} cannot work: give the accepted chance of an error, such as 0.05.")
    found = find_runs(paths)
    tested, untested = (
        [run for run in found.runs if run.result.test],
        [run for run in found.runs if not run.result.test],
    )
    groups = group_by_test_data(tested) if tested else []
    comparisons = [compare(title, runs, margin, level) for title, runs in groups]
    return Report(comparisons, found.unfinished, found.repeats, untested)


def write_report(paths: Sequence[Path], output: Path, *, margin: float = 0.02, level: float = 0.05) -> str:
    """Write report.html, .md, .csv and .tex into the folder `output`, and return the table for a terminal."""
    report = build_report(paths, margin=margin, level=level)
    files = {
        "report.html": render_page(report),
        "report.md": tables.as_markdown(report),
        "report.csv": tables.as_csv(report),
        "report.tex": tables.as_latex(report),
    }
    try:
        for name in files:
            check_replaceable(output / name, _OPENINGS[name])
        for name, text in files.items():
            write_text(output / name, text)
    except OSError as error:
        raise LongdocError(f"The report cannot be written into the folder {output}: {error.strerror}.") from error
    return tables.as_plain_text(report)
