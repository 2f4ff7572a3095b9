"""`longdoc dashboard`."""

from argparse import Namespace

from longdoc.commands import Verbs, add_verb


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "dashboard", _dashboard, "save a W&B workspace that compares your runs")
    parser.add_argument("--entity", help="the W&B user or team (default: your account's)")
    parser.add_argument("--project", default="longdoc", help="the W&B project (default: longdoc)")


def _dashboard(options: Namespace) -> None:
    from longdoc.training.dashboard import save_dashboard

    print(save_dashboard(options.entity, options.project))
