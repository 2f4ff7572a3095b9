"""Linear layers in fp32 through oneDNN. On AMD's CPUs with AVX-512, it is over twice as fast as torch's default."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_FEWEST_PRODUCTS = 2**22  # oneDNN compiles a kernel for each new shape, which a small product does not repay


@cache
def is_faster() -> bool:
    """By the kind of CPU and not by a timing, so that a machine always rounds the same way."""
    cpu = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and "AMD" in cpu.get("cpu_name", "") and bool(cpu.get("avx512_f"))


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs @ weight.T + bias"""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class LinearLayers(TorchFunctionMode):
    """Within the block, the large ones take this path, whatever the encoder's family."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is functional.linear and len(args) == 3 and args[0].numel() * len(args[1]) >= _FEWEST_PRODUCTS:
            return _Linear.apply(args[0].flatten(0, -2), *args[1:]).unflatten(0, args[0].shape[:-1])
        return func(*args, **(kwargs or {}))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        return (
            product(gradient, weight.T) if needed[0] else None,
            product(gradient.T, inputs.T) if needed[1] else None,
            gradient.sum(0) if needed[2] else None,
        )
