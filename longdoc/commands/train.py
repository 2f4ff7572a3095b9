"""`longdoc train`: `run` with a user's files, method=auto and no test split."""

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from longdoc import run
from longdoc.commands import Verbs, add_verb, reading


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "train", _train, "train the best model that the time allows on your labelled documents")
    parser.add_argument("file", metavar="FILE", help="a table of texts and labels, or a folder for each class")
    parser.add_argument(
        "more", nargs="*", metavar="KEY=VALUE", help="as for run, such as method.tier=sparse; or further files"
    )
    parser.add_argument("-o", "--output", help="the folder for the model (default: a new one under runs/)")
    parser.add_argument("--time-limit", metavar="TIME", help="such as 90s, 30m or 2h (default: 10m)")
    reading.add_options(parser, training=True)


def _train(options: Namespace) -> None:
    started = time.perf_counter()
    from longdoc.config.overrides import quoted

    def typed(value: Any) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(typed, value))}]"
        return "true" if value is True else quoted(value)

    overrides = [word for word in options.more if "=" in word and not Path(word).exists()]
    paths = [options.file, *(word for word in options.more if word not in overrides)]
    dataset = reading.given(options) | {"path": paths if len(paths) > 1 else paths[0]}
    given = {f"dataset.{key}": value for key, value in dataset.items()}
    given |= {"output": options.output, "method.time_limit": options.time_limit}
    own = ["dataset=files", "dataset.test_share=0", *(f"{key}={typed(one)}" for key, one in given.items() if one)]
    run.launch(Namespace(overrides=[*own, *overrides], multirun=False, config_dir=[], cfg=None), started)
