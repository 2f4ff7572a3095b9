"""The processes of one job. With a single process, everything here is a plain call, and torch is not imported."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from longdoc.data.batching import DOCUMENTS_AT_ONCE
from longdoc.progress import progress

TIMEOUT = timedelta(days=7)  # one rank may wait while another job trains a stage that they share


def _group() -> Any:
    """torch.distributed, if this process has joined others."""
    distributed = sys.modules.get("torch.distributed")
    return distributed if distributed and distributed.is_available() and distributed.is_initialized() else None


def rank() -> int:
    return _group().get_rank() if _group() else 0


def count() -> int:
    return _group().get_world_size() if _group() else 1


def join(device: Any, meeting_point: str) -> None:
    """Meet the job's other processes. Lightning then uses this group instead of starting its own."""
    from torch import distributed

    backend = "nccl" if device.type == "cuda" else "gloo"
    own, total = int(os.environ["LOCAL_RANK"]), int(os.environ["WORLD_SIZE"])
    distributed.init_process_group(backend, init_method=meeting_point, timeout=TIMEOUT, rank=own, world_size=total)


def leave() -> None:
    if _group():
        _group().destroy_process_group()


def gather[T](value: T) -> list[T]:
    if count() == 1:
        return [value]
    values: list[Any] = [None] * count()
    _group().all_gather_object(values, value)
    return values


def gather_in_order[T](own: Sequence[T]) -> list[T]:
    """The results of items that were dealt to the processes in turn."""
    shares = gather(own)
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


def map_batches[T](work: Callable[[Sequence[Any]], Sequence[T]], items: Sequence[Any], description: str) -> list[T]:
    """One result for each item, with the work divided among the processes."""
    own, results = items[rank() :: count()], list[T]()
    with progress(None, description, total=len(own), unit="document") as bar:
        for start in range(0, len(own), DOCUMENTS_AT_ONCE):
            results += work(own[start : start + DOCUMENTS_AT_ONCE])
            bar.update(len(results) - bar.n)
    return gather_in_order(results)


def on_first[T](work: Callable[[], T]) -> T:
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
