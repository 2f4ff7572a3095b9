"""The device and the precision that a job runs on."""

import os
from dataclasses import dataclass
from typing import Any, Self

import torch

from longdoc.config.settings import FitSettings
from longdoc.encoder.hardware import default_device, device_name, native_precisions
from longdoc.errors import LongdocError
from longdoc.training.trainer_settings import PRECISIONS, TrainerSettings


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    if named is None:
        return [str(index) for index in range(torch.cuda.device_count())]
    return list(dict.fromkeys(name.strip() for name in named.split(",") if name.strip() not in ("", "-1")))


@dataclass(frozen=True)
class Placement:
    device: torch.device
    precision: str

    @classmethod
    def of(cls, job: FitSettings) -> Self:
        """For this process, which sees only the GPUs that its job was given."""
        settings = TrainerSettings.of(job)
        kind = "cpu" if settings.accelerator == "cpu" else default_device().type
        if kind == "cpu" and settings.accelerator in ("gpu", "cuda"):
            raise LongdocError(f"trainer.accelerator={settings.accelerator} cannot work: PyTorch finds no GPU.")
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if kind == "cuda" else torch.device("cpu")
        precision = PRECISIONS.get(settings.precision) or native_precisions(device)[0]
        if precision == "16" and kind == "cpu":
            raise LongdocError("trainer.precision=16 cannot work on a CPU: choose auto, 32 or bf16.")
        return cls(device, precision)

    def describe(self, processes: int) -> dict[str, Any]:
        name, threads = device_name(self.device), torch.get_num_threads()
        return {"device": name, "devices": processes, "threads": threads, "precision": self.precision}
