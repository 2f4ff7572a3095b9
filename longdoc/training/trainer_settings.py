"""What the `trainer` section asks for: the arguments of Lightning's Trainer."""

import inspect
import logging
import warnings
from typing import Any, Literal, Self

from pydantic import ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveInt
from pytorch_lightning import Trainer

from longdoc.config.settings import Job, Section
from longdoc.errors import LongdocError

PRECISIONS = {"32": "32", "32-true": "32", "bf16": "bf16", "bf16-mixed": "bf16", "16": "16", "16-mixed": "16"}
_FIXED: dict[str, Any] = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "use_distributed_sampler": False,
    "num_nodes": 1,
    "num_sanity_val_steps": 0,
    "check_val_every_n_epoch": 1,
}
_OURS = {"callbacks", "plugins", "barebones", "overfit_batches", "val_check_interval"}
_OURS |= {"limit_val_batches", "limit_test_batches", "limit_predict_batches"}


class TrainerSettings(Section):
    """The keys that longdoc reads itself. The others go to Lightning as they are."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt | Literal[-1, "auto"] | list[NonNegativeInt]
    precision: str
    gradient_clip_val: NonNegativeFloat | None
    enable_progress_bar: bool
    strategy: Literal["auto", "ddp"] = "auto"
    max_epochs: PositiveInt | None = None
    accumulate_grad_batches: PositiveInt = 1
    log_every_n_steps: PositiveInt = 5

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls.checked(job.trainer, "trainer")

    def check(self) -> None:
        if self.precision not in ("auto", *PRECISIONS):
            raise LongdocError(f"trainer.precision={self.precision} cannot work: choose auto, 32, bf16 or 16.")
        for key, value in (self.model_extra or {}).items():
            if key not in inspect.signature(Trainer).parameters:
                raise LongdocError(f"Unknown option trainer.{key}: Lightning's Trainer has no such argument.")
            if key in _OURS or value != _FIXED.get(key, value):
                raise LongdocError(
                    f"trainer.{key}={value} cannot work: longdoc does its own logging, checkpoints and validation, "
                    "with each job on one machine. To use fewer documents, set scale.validation or scale.test."
                )
        try:
            self.build(accelerator="cpu", devices=1)
        except Exception as error:  # Lightning raises several kinds
            raise LongdocError(f"Lightning refuses the trainer options: {error}") from error

    def build(self, **arguments: Any) -> Trainer:
        for name in ("pytorch_lightning", "lightning_fabric"):  # they would announce the hardware at every stage
            logging.getLogger(name).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        return Trainer(enable_progress_bar=False, **arguments | _FIXED | (self.model_extra or {}))

    def processes(self, gpus: int) -> int:
        if isinstance(self.devices, list):
            return max(len(self.devices), 1)
        return self.devices if isinstance(self.devices, int) and self.devices > 0 else max(gpus, 1)
