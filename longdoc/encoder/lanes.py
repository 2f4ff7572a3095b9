"""Run two halves of a pack side by side, each on half of a CPU's threads.

A pack is hundreds of small operations, and threads that share each one spend a tenth of their time waiting.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from torch import Tensor

Lane = Callable[[], Tensor]
_MOST_UNEVEN = 0.53  # the larger half's share, past which waiting for it costs more than lanes save


def halves(lengths: Sequence[int]) -> tuple[list[int], list[int]] | None:
    """Positions in `lengths`, which descend, dealt into two even loads. None if they cannot be, or threads are odd."""
    sides: tuple[list[int], list[int]] = [], []
    loads = [0, 0]
    for index, length in enumerate(lengths):
        lighter = loads.index(min(loads))
        sides[lighter].append(index)
        loads[lighter] += length
    return sides if max(loads) <= _MOST_UNEVEN * sum(loads) and torch.get_num_threads() % 2 == 0 else None


def side_by_side(lanes: Sequence[Lane], parameters: Sequence[Tensor]) -> Tensor:
    """The lanes' rows, joined. Gradients reach `parameters`, added in a fixed order."""
    learning = [parameter for parameter in parameters if parameter.requires_grad and torch.is_grad_enabled()]
    if learning:
        return _Learning.apply(lanes, *learning)
    mode = torch.inference_mode if torch.is_inference_mode_enabled() else torch.no_grad
    return torch.cat(_each(lambda lane: mode()(lane)(), lanes))


class _Learning(torch.autograd.Function):
    """Each lane keeps a graph of its own, so that their backward passes run side by side too."""

    @staticmethod
    def forward(context: Any, lanes: Sequence[Lane], *parameters: Tensor) -> Tensor:
        context.parameters, context.outputs = parameters, _each(lambda lane: lane(), lanes)
        return torch.cat(context.outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        pairs = list(zip(context.outputs, gradient.split([len(rows) for rows in context.outputs]), strict=True))
        both = _each(lambda pair: torch.autograd.grad(pair[0], context.parameters, pair[1], allow_unused=True), pairs)
        return None, *(None if one is None else one + other for one, other in zip(*both, strict=True))


def _each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    pairs = zip(_workers(torch.get_num_threads(), os.getpid()), items, strict=True)
    return [future.result() for future in [worker.submit(work, item) for worker, item in pairs]]


@cache
def _workers(threads: int, process: int) -> list[ThreadPoolExecutor]:
    """Kept by process, because a forked one has none of its parent's threads."""
    workers = [ThreadPoolExecutor(1), ThreadPoolExecutor(1)]
    for worker in workers:
        worker.submit(torch.get_num_threads).result()  # a thread takes the default at its first call
        worker.submit(torch.set_num_threads, threads // 2).result()
    torch.set_num_threads(threads)  # that also changed the default for new threads
    return workers
