"""The `longdoc` command. Its verbs are in longdoc/commands."""

import argparse
import sys
from collections.abc import Sequence

from longdoc import run
from longdoc.commands import audit, cache, dashboard, evaluate, export, predict, report, review, serve, suggest, train
from longdoc.process import as_command

_COMMANDS = (train, predict, evaluate, review, suggest, report, audit, export, serve, dashboard, cache)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if list(arguments[:1]) == ["run"]:
        return run.main(arguments[1:])
    # Only a verb's own parser lets options stand between its positional arguments.
    options = _parser().parse_known_args(arguments)[0].parser.parse_intermixed_args(arguments[1:])
    with as_command():
        from longdoc.progress import show_notices

        show_notices()
        options.action(options)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"longdoc {version('longdoc')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "longdoc",
        description="Classify documents longer than a BERT's 512 tokens.",
        epilog="Start with `longdoc train FILE`. `longdoc COMMAND --help` lists the options of a command.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add(verbs)
    verbs.add_parser("run", help="train and test a method of your choice, or compare several")
    return parser
