"""The verbs of the `longdoc` command.

A verb is a module with a function `add(verbs)`, listed in cli.py. It imports what it needs when it runs, so that help
is instant. `reading` and `model` hold the options that verbs share.
"""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable

type Verbs = _SubParsersAction[ArgumentParser]


def add_verb(verbs: Verbs, name: str, action: Callable[[Namespace], None], summary: str) -> ArgumentParser:
    parser = verbs.add_parser(name, help=summary, description=summary)
    parser.set_defaults(action=action, parser=parser)
    return parser
