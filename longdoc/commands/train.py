"""`longdoc train`: `run` with a user's files, method=auto and no test split."""

import time
from argparse import Namespace
from typing import Any

from longdoc import run
from longdoc.commands import Verbs, add_verb, reading


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "train", _train, "train a model on your labelled documents, within a time limit")
    parser.add_argument(
        "file", metavar="FILE", help="a table of texts and labels, or a folder that has a folder for each class"
    )
    parser.add_argument(
        "more", nargs="*", metavar="KEY=VALUE", help="more files, or settings such as method.tier=sparse"
    )
    parser.add_argument("-o", "--output", help="the folder for the model (default: a new one under runs/)")
    parser.add_argument("--time-limit", metavar="TIME", help="how long it may take, such as 90s or 2h (default: 10m)")
    reading.add_options(parser, training=True)


def _train(options: Namespace) -> None:
    started = time.perf_counter()
    from longdoc.config.overrides import quoted

    def typed(value: Any) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(typed, value))}]"
        return "true" if value is True else quoted(value)

    more, overrides = reading.paths_and_overrides(options.more)
    dataset = reading.given(options) | {"path": [options.file, *more] if more else options.file}
    given = {f"dataset.{key}": value for key, value in dataset.items()}
    given |= {"output": options.output, "method.time_limit": options.time_limit}
    own = ["dataset=files", "dataset.test_share=0", *(f"{key}={typed(one)}" for key, one in given.items() if one)]
    run.launch(Namespace(overrides=[*own, *overrides], multirun=False, config_dir=[], cfg=None), started)
