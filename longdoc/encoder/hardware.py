"""What this machine does well: its precision, its name and its matrix-multiply rate."""

import platform
import time

import torch

from longdoc.encoder import onednn

DTYPES = {"32": torch.float32, "bf16": torch.bfloat16, "16": torch.float16}


def native_precisions(device: torch.device) -> list[str]:
    """Fastest first. Emulated bf16 is about ten times slower than fp32, so it never counts."""
    if device.type == "cuda":
        return ["bf16", "16", "32"] if torch.cuda.is_bf16_supported(including_emulation=False) else ["16", "32"]
    capabilities = torch.cpu.get_capabilities()
    return ["bf16", "32"] if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16") else ["32"]


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    capabilities = torch.cpu.get_capabilities()
    return f"{capabilities.get('cpu_name') or platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"


def matmul_rate(precision: str = "32") -> float:
    """The CPU's best floating-point operations a second, on a product of an encoder's size."""
    left, right = torch.ones(4096, 384, dtype=DTYPES[precision]), torch.ones(1536, 384, dtype=DTYPES[precision])
    product = onednn.product if precision == "32" and onednn.is_faster() else torch.nn.functional.linear
    seconds = []
    for _ in range(8):
        start = time.perf_counter()
        product(left, right)
        seconds.append(time.perf_counter() - start)
    return 2 * left.numel() * len(right) / min(seconds)
