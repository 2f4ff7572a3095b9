"""How a command's process starts and ends. Only commands change what the whole process shares."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from longdoc.errors import LongdocError

# The libraries read these when they are imported. The user's own values come first.
_ENVIRONMENT = {
    "TRANSFORMERS_VERBOSITY": "error",  # a checkpoint's unused pre-training heads are no news
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # else loading .bin weights asks the Hub to convert them
    "WANDB_SILENT": "true",
    "WANDB_ERROR_REPORTING": "false",
}


def cores() -> int:
    """How many this process may use. OMP_NUM_THREADS limits them, as it does for torch and NumPy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(allowed, int(limit)), 1) if limit.isdecimal() else allowed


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


def reuse_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the system, only to fault its pages in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)  # the most that glibc accepts
        mallopt(trim_threshold, 1 << 30)


def _quieten_libraries() -> None:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # Lightning would announce the hardware at every stage. Importing it resets the level of its two top loggers.
    for package in ("pytorch_lightning", "lightning_fabric"):
        for part in ("accelerators", "loops", "plugins", "strategies", "trainer", "utilities"):
            logging.getLogger(f"{package}.{part}").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=package)
    logging.getLogger("optuna.storages").setLevel(logging.WARNING)  # it names each new study


def _end_quickly() -> None:
    """Spare the search for garbage as the interpreter ends, unless Triton would then list its objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


@contextmanager
def as_command() -> Iterator[None]:
    """Turn what a user can fix into one message and an exit status."""
    exit_on_sigterm()
    reuse_freed_memory()
    _quieten_libraries()
    atexit.register(_end_quickly)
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
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning answers Ctrl-C with status 1
            sys.exit(128 + signal.SIGINT)
        raise
