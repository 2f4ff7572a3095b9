"""The options that say how to load a saved model, for every verb that runs one."""

import importlib
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from longdoc.errors import LongdocError

if TYPE_CHECKING:
    from longdoc.inference.classifier import Classifier


def add_options(parser: ArgumentParser) -> None:
    """This adds the positional argument `run` too."""
    parser.add_argument("run", type=Path, help="a run folder, or its model folder")
    group = parser.add_argument_group("the model")
    group.add_argument("--threshold", type=float, help="for a multi-label model: use this threshold for every label")
    group.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    group.add_argument("--precision", help="32, bf16, 16, or int8 for speed on a CPU (default: the run's)")
    group.add_argument("--batch-size", type=int, default=64, help="how many documents to read at once (default: 64)")
    group.add_argument("--batch-tokens", type=int, help="how many tokens to encode at once; fewer need less memory")
    group.add_argument("--plugin", metavar="MODULE", help="import the module that defines your own method")


def load(options: Namespace) -> Classifier:
    from longdoc.inference.classifier import Classifier

    if options.plugin:
        sys.path.append(str(Path.cwd()))
        try:
            importlib.import_module(options.plugin)
        except ImportError as error:
            raise LongdocError(f"Cannot import --plugin {options.plugin}: {error}") from error
    names = ("device", "precision", "threshold", "batch_tokens")
    return Classifier.load(options.run, **{name: getattr(options, name) for name in names})
