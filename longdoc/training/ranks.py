"""The processes of one job. With a single process, everything here is a plain call."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

T = TypeVar("T")
PATIENCE = timedelta(days=7)  # one rank may wait while another job trains a stage that they share


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def join(device: torch.device, meeting_point: str) -> None:
    """Meet the job's other processes. Lightning then uses this group instead of starting its own."""
    backend = "nccl" if device.type == "cuda" else "gloo"
    own, total = int(os.environ["LOCAL_RANK"]), int(os.environ["WORLD_SIZE"])
    distributed.init_process_group(backend, init_method=meeting_point, timeout=PATIENCE, rank=own, world_size=total)


def leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def gather(value: T) -> list[T]:
    if count() == 1:
        return [value]
    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, value)
    return values


def on_first(work: Callable[[], T]) -> T:
    """The first process does the work. The others wait, and get its result."""
    result: Any = gather(work() if rank() == 0 else None)[0]
    return result


@contextmanager
def held_by_first(lock: AbstractContextManager) -> Iterator[None]:
    with ExitStack() as stack:
        if rank() == 0:
            stack.enter_context(lock)
        gather(None)
        yield
