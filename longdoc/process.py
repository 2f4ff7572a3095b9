"""How a command's process starts and ends."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from longdoc.errors import LongdocError


def exit_on_sigterm() -> None:
    """Unwind as from any exception, so that scratch files and child processes go too."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def import_from(config_folders: Sequence[Path]) -> None:
    """Let a `_target_` name a module in the working folder, or in a folder of config groups."""
    sys.path += [str(folder.resolve()) for folder in (Path(), *config_folders)]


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
