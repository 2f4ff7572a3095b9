"""The error that users see, and how a command ends."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class LongdocError(Exception):
    """A problem that the user can fix. Commands print its message with no traceback."""


class MissingData(LongdocError):
    """A built-in data set that the user does not have, and that cannot be downloaded."""


def invalid_settings(error: "ValidationError", section: str = "") -> LongdocError:
    """One message that names each bad key as it is typed on the command line."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in (section, *problem["loc"]) if part != "")
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problems.append(f"Unknown option {key}.")
        elif problem["type"].startswith("missing"):
            problems.append(f"{key} is required.")
        elif not problem["loc"]:
            problems.append(f"{reason}.")
        else:
            problems.append(f"{key}={problem['input']} cannot work: {reason[0].lower()}{reason[1:]}.")
    return LongdocError(" ".join(problems))


def exit_on_sigterm() -> None:
    """Unwind as from any exception, so that scratch files and child processes go too."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Importing torch and Lightning makes a million lasting objects. Searching them for garbage takes seconds."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def as_command() -> Iterator[None]:
    """Turn what a user can fix into one message and an exit status."""
    exit_on_sigterm()
    atexit.register(gc.freeze)  # spares the same search as the interpreter ends
    try:
        with seldom_collecting():
            yield
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (LongdocError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
