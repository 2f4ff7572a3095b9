"""`longdoc report`."""

from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "report", _report, "compare finished runs, and say which model to ship")
    parser.add_argument("paths", nargs="+", type=Path, metavar="path", help="a sweep folder or a run folder")
    parser.add_argument("-o", "--output", type=Path, help="the folder to write to (default: the sweep's, or report)")
    parser.add_argument(
        "--margin",
        type=float,
        default=0.02,
        help="the largest loss of macro F1 that still counts as being as good (default: 0.02)",
    )


def _report(options: Namespace) -> None:
    from longdoc.results.report import write_report

    first, *others = options.paths
    output = options.output or (Path("report") if others or not first.is_dir() else first)
    print(f"{write_report(options.paths, output, margin=options.margin)}\nReport: {output / 'report.html'}")
