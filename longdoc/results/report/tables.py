"""The report as plain text, Markdown, LaTeX and CSV."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from tabulate import tabulate

from longdoc.results.report import wording
from longdoc.results.report.comparison import ComparedMethod, Comparison, Report
from longdoc.results.report.published import beside_papers
from longdoc.results.spreadsheet import as_text

MAJORITY = "majority class"
TERMINAL_WIDTH = 118
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "×": r"$\times$"}
)


def as_plain_text(report: Report) -> str:
    blocks = []
    for comparison in report.comparisons:
        blocks += [
            _one_line(comparison.title),
            _plain_table(_cells(comparison)),
            _wrapped([wording.headline(comparison), *wording.findings(comparison)]),
            _wrapped(f"Warning: {warning}" for warning in wording.warnings(comparison)),
            _wrapped([*wording.notes(comparison), wording.legend(comparison)]),
        ]
        for paper in beside_papers(comparison):
            blocks += [_one_line(paper.title), _plain_table(paper.cells), _wrapped([paper.caption])]
    blocks.append(_wrapped(wording.report_warnings(report)))
    return "\n\n".join(filter(None, blocks))


def as_markdown(report: Report) -> str:
    blocks = ["# Comparison of methods", _bullets(wording.report_warnings(report))]
    for comparison in report.comparisons:
        blocks += [
            f"## {_markdown(comparison.title)}",
            f"**{_markdown(wording.headline(comparison))}**",
            _bullets(wording.findings(comparison)),
            markdown_table(_cells(comparison)),
            _markdown(wording.legend(comparison)),
            _bullets([*(f"Warning: {each}" for each in wording.warnings(comparison)), *wording.notes(comparison)]),
        ]
        for paper in beside_papers(comparison):
            blocks += [f"### {_markdown(paper.title)}", markdown_table(paper.cells), _markdown(paper.caption)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_latex(report: Report) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    lines += [f"% {_one_line(warning)}" for warning in wording.report_warnings(report)]
    for comparison in report.comparisons:
        lines += [f"% {_one_line(remark)}" for remark in (*wording.warnings(comparison), *wording.notes(comparison))]
        lines += _latex_table(_cells(comparison), "lrrrrrlrr", f"{comparison.title}. {wording.legend(comparison)}")
        for paper in beside_papers(comparison):
            caption = f"{comparison.title}. {paper.title}. {paper.caption}"
            lines += _latex_table(paper.cells, "l".ljust(len(paper.cells[0]), "r"), caption)
    return "\n".join(lines) + "\n"


def as_csv(report: Report) -> str:
    records = [_record(comparison, row) for comparison in report.comparisons for row in comparison.rows]
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(records[0] if records else ["comparison", "name", "dataset", "scale"]), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({name: _csv_cell(value) for name, value in record.items()} for record in records)
    return text.getvalue()


def markdown_table(cells: list[list[str]]) -> str:
    header, *body = [[_markdown(cell) for cell in row] for row in cells]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def _plain_table(cells: list[list[str]]) -> str:
    return tabulate([[_one_line(cell) for cell in row] for row in cells], "firstrow", disable_numparse=True)


def _latex_table(cells: list[list[str]], alignment: str, caption: str) -> list[str]:
    header, *body = [" & ".join(map(_latex, row)) + r" \\" for row in cells]
    return [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]


def _cells(comparison: Comparison) -> list[list[str]]:
    interval = f"{wording.confidence(comparison)} interval"
    table = [["Method", "Runs", "Valid.", "Test", interval, "Difference from best", "Verdict", "Train", "Predict"]]
    for row in comparison.rows:
        spread = "" if row.scores.spread is None else f" ± {row.scores.spread:.3f}"
        tag = wording.hardware_tag(comparison, row)
        table.append(
            [
                row.name,
                str(len(row.runs)),
                f"{row.validation:.3f}",
                f"{row.scores.mean:.3f}{spread}",
                wording.span(row.interval),
                f"{row.difference.estimate:+.3f} {wording.span(row.difference, '+')}" if row.difference else "",
                wording.verdict(comparison, row),
                wording.duration(row.cost.train_seconds) + tag,
                wording.duration(row.cost.predict_seconds) + tag,
            ]
        )
    return [*table, [MAJORITY, "", "", f"{comparison.majority.macro_f1:.3f}", "", "", "floor", "", ""]]


def _record(comparison: Comparison, row: ComparedMethod) -> dict[str, Any]:
    difference = row.difference
    return {
        "comparison": comparison.title,
        "name": row.name,
        **{name: getattr(row.result, name) for name in ("dataset", "scale", "method", "fusion", "encoder")},
        "chosen_settings": row.search[0].searched,
        "runs": len(row.runs),
        "validation_macro_f1": row.validation,
        "test_macro_f1": row.scores.mean,
        "test_macro_f1_sd": row.scores.spread,
        "test_macro_f1_low": row.interval.low,
        "test_macro_f1_high": row.interval.high,
        "test_micro_f1": row.test.micro_f1,
        "test_accuracy": row.test.accuracy,
        "majority_macro_f1": comparison.majority.macro_f1,
        "difference": difference and difference.estimate,
        "difference_low": difference and difference.low,
        "difference_high": difference and difference.high,
        "verdict": row.verdict,
        "rests_on_one_seed": comparison.rests_on_one_seed(row),
        "cheapest": row is comparison.cheapest(),
        **row.cost.model_dump(),
        "unread_share": row.unread_share,
        "hardware": str(row.hardware),
        "test_documents": len(comparison.key.truth),
        "test_fingerprint": row.result.data.fingerprints.test,
        "margin": comparison.margin,
        "level": comparison.level,
    }


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(_one_line(value))
    return round(value, 6) if isinstance(value, float) else value


def _one_line(text: str) -> str:
    """Without line breaks, which would end a table's row, and without a terminal's control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def _wrapped(sentences: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(
        TERMINAL_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(_one_line(sentence)) for sentence in sentences)


def _markdown(text: str) -> str:
    """Brackets stay as they are, since without a following parenthesis they make no link."""
    markup = r"[\\`*|~#$]|(?<=\])[(:]|(?<![^\W_])_|_(?![^\W_])"
    return html.escape(re.sub(markup, r"\\\g<0>", _one_line(text)), quote=False)


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {_markdown(sentence)}" for sentence in sentences)


def _latex(text: str) -> str:
    return _one_line(text).translate(LATEX_ESCAPES)
