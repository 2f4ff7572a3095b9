"""Linear layers in 8-bit integers, for prediction on an x86 CPU.

Each token has a scale of its own, so a document's scores do not depend on its neighbours in a batch.
"""

import platform
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_ZERO = 128  # activations are unsigned


def available(device: torch.device) -> bool:
    return device.type == "cpu" and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        capabilities = torch.cpu.get_capabilities()
        # Without VNNI, pairs of products are added in 16 bits, which weights of 8 bits would overflow.
        largest = 127 if capabilities.get("avx512_vnni") or capabilities.get("avx_vnni") else 63
        weight = linear.weight.detach()
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / largest
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().to(torch.int8), None)
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        steps = torch.maximum(inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True)).clamp_(min=1e-12) / 127
        rounded = (inputs * steps.reciprocal()).add_(_ZERO + 0.5).to(torch.uint8)
        outputs = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, _ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, outputs, steps, out=outputs)


def quantize(model: nn.Module, spared: Iterable[object]) -> None:
    """Replace the model's linear layers, in place."""
    kept = set(map(id, spared))
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear and id(module) not in kept:
            model.set_submodule(name, Int8Linear(module))
