"""The device and the precision that a job runs on. torch is imported only once a job needs it."""

import os
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Self

from longdoc.config.settings import FitSettings
from longdoc.errors import LongdocError
from longdoc.training.trainer_settings import PRECISIONS, TrainerSettings

if TYPE_CHECKING:
    import torch

GPU_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")  # on AMD's cards, the first outranks the second


def visible_gpus() -> list[str]:
    """As the environment names them. Like the driver, it stops at the first name that is no GPU's, such as -1."""
    import torch

    variables = GPU_VARIABLES[1:] if torch.version.cuda else GPU_VARIABLES
    named = next((os.environ[name] for name in variables if name in os.environ), None)
    if named is None:
        return [str(index) for index in range(torch.cuda.device_count())]
    names = (name.strip() for name in named.split(","))
    return list(dict.fromkeys(takewhile(re.compile(r"\d+|(GPU|MIG)-.+").fullmatch, names)))


def is_cpu_build() -> bool:
    import torch

    return not (torch.version.cuda or torch.version.hip or torch.cuda.is_available())


def check_gpu(index: int) -> None:
    """Refuse a GPU that PyTorch cannot use, where the job would otherwise spend days on the CPU."""
    if problem := _gpu_problem(index):
        raise LongdocError(
            f"This job was given a GPU, but {problem}. Install the build of PyTorch that suits the card and its driver "
            "(in a checkout, `make install TORCH_BACKEND=cu126`, say), or pass trainer.accelerator=cpu."
        )


def _gpu_problem(index: int) -> str | None:
    import torch

    if is_cpu_build():
        return f"PyTorch {torch.__version__} is built for CPUs alone"
    try:
        major, minor = torch.cuda.get_device_capability(index)  # starts the driver, and takes no GPU memory
    except (RuntimeError, AssertionError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        return f"PyTorch {torch.__version__} cannot start it: {reason}"
    built_for = [int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    if 10 * major + minor < min(built_for, default=0):
        return f"PyTorch {torch.__version__} has no code for a card as old as the {torch.cuda.get_device_name(index)}"
    return None


@dataclass(frozen=True)
class Placement:
    device: torch.device
    precision: str

    @classmethod
    def of(cls, job: FitSettings) -> Self:
        """For this process, which sees only the GPUs that its job was given."""
        import torch

        from longdoc.encoder.hardware import native_precisions

        settings, device = TrainerSettings.of(job), torch.device("cpu")
        if settings.accelerator != "cpu" and visible_gpus():
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            check_gpu(device.index)
        elif settings.accelerator in ("gpu", "cuda"):
            build = f" Its build, {torch.__version__}, is for CPUs alone." if is_cpu_build() else ""
            raise LongdocError(f"trainer.accelerator={settings.accelerator} cannot work: PyTorch finds no GPU.{build}")
        precision = PRECISIONS.get(settings.precision) or native_precisions(device)[0]
        if precision == "16" and device.type == "cpu":
            raise LongdocError("trainer.precision=16 cannot work on a CPU: choose auto, 32 or bf16.")
        return cls(device, precision)

    def describe(self, processes: int) -> dict[str, Any]:
        import torch

        from longdoc.encoder.hardware import device_name

        name, threads = device_name(self.device), torch.get_num_threads()
        return {"device": name, "devices": processes, "threads": threads, "precision": self.precision}
