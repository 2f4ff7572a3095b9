"""Progress bars and notices on the terminal."""

import logging
import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def is_first_rank() -> bool:
    return os.environ.get("LOCAL_RANK", "0") == "0"


class _Bar(tqdm):
    def display(self, *arguments: Any, **options: Any) -> Any:
        self.delay = 0  # a notice can draw the bar early, and tqdm erases only one whose delay is over
        return super().display(*arguments, **options)


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A bar with the time left. It stays hidden for quick work, and writes seldom to a log file."""
    interval = 0.5 if sys.stderr.isatty() else 30
    options = {"disable": not is_first_rank(), "leave": False, "smoothing": 0.05} | options
    return _Bar(items, description, mininterval=interval, maxinterval=60, delay=1, **options)


class _BesideBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def show_notices() -> None:
    logger = logging.getLogger("longdoc")
    logger.handlers = [_BesideBars()]
    logger.setLevel(logging.INFO if is_first_rank() else logging.ERROR)
