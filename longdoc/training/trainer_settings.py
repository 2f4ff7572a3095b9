"""What the `trainer` section asks for: the arguments of Lightning's Trainer."""

import inspect
import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

from pydantic import ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveInt

from longdoc.config.settings import FitSettings, Section
from longdoc.config.targets import instantiate
from longdoc.errors import LongdocError

PRECISIONS = {"32": "32", "32-true": "32", "bf16": "bf16", "bf16-mixed": "bf16", "16": "16", "16-mixed": "16"}
_FIXED: dict[str, Any] = {
    "enable_checkpointing": True,  # by the callback that resuming needs
    "enable_model_summary": False,
    "use_distributed_sampler": False,
    "num_nodes": 1,
    "num_sanity_val_steps": 0,
    "check_val_every_n_epoch": 1,
}
_OURS = {"plugins", "barebones", "overfit_batches", "val_check_interval", "strategy"}
_OURS |= {"limit_val_batches", "limit_test_batches", "limit_predict_batches"}


class TrainerSettings(Section):
    """The keys that longdoc reads itself. The others go to Lightning as they are."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: PositiveInt | Literal[-1, "auto"] | list[NonNegativeInt]
    precision: str
    gradient_clip_val: NonNegativeFloat | None
    enable_progress_bar: bool
    callbacks: dict | list | None = None
    logger: dict | list | Literal[False] | None = None
    max_epochs: PositiveInt | None = None
    accumulate_grad_batches: PositiveInt = 1
    log_every_n_steps: PositiveInt = 5

    @classmethod
    def of(cls, job: FitSettings) -> Self:
        return cls.checked(job.trainer, "trainer")

    def check(self) -> None:
        from pytorch_lightning import Trainer

        if self.precision not in ("auto", *PRECISIONS):
            raise LongdocError(f"trainer.precision={self.precision} cannot work: choose auto, 32, bf16 or 16.")
        for key, value in (self.model_extra or {}).items():
            if key not in inspect.signature(Trainer).parameters:
                raise LongdocError(f"Unknown option trainer.{key}: Lightning's Trainer has no such argument.")
            if key in _OURS or value != _FIXED.get(key, value):
                raise LongdocError(
                    f"trainer.{key}={value} cannot work: longdoc validates on all validation documents after each "
                    "epoch, and runs each job on one machine, with DDP if trainer.devices is above 1. To use fewer "
                    "documents, set scale.validation or scale.test."
                )
        try:
            with lightning_contained():
                self.build(accelerator="cpu", devices=1)
        except LongdocError:
            raise
        except Exception as error:  # Lightning raises several kinds
            raise LongdocError(f"Lightning refuses the trainer options: {error}") from error

    def own_callbacks(self) -> list[Any]:
        from pytorch_lightning import Callback

        return _instances(self.callbacks, Callback, "trainer.callbacks")

    def build(self, callbacks: tuple = (), plugins: tuple = (), **arguments: Any) -> Any:
        """A new Trainer, with new instances of the user's callbacks and loggers."""
        from pytorch_lightning import Trainer
        from pytorch_lightning.loggers import Logger
        from pytorch_lightning.plugins.environments import LightningEnvironment

        return Trainer(
            callbacks=[*self.own_callbacks(), *callbacks],
            logger=_instances(self.logger, Logger, "trainer.logger") or False,
            plugins=[LightningEnvironment(), *plugins],  # else Slurm's variables would set the ranks
            log_every_n_steps=self.log_every_n_steps,
            enable_progress_bar=False,
            **arguments | _FIXED | (self.model_extra or {}),
        )

    def processes(self, gpus: int) -> int:
        if isinstance(self.devices, list):
            return max(len(self.devices), 1)
        return self.devices if isinstance(self.devices, int) and self.devices > 0 else max(gpus, 1)


def _instances(config: Any, base: type, key: str) -> list[Any]:
    """From one `_target_`, a list of them, or a section that gives each a name."""
    if isinstance(config, dict):
        config = [config] if "_target_" in config else [one for one in config.values() if one is not None]
    built = instantiate(config or [])
    if not all(isinstance(one, base) for one in built):
        raise LongdocError(f"{key} cannot work: each entry needs a _target_ that names a Lightning {base.__name__}.")
    return built


@contextmanager
def lightning_contained() -> Iterator[None]:
    """Within the block, Lightning does not announce the hardware at every stage, and Ctrl-C stays an interrupt."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels, on_interrupt = [logger.level for logger in loggers], signal.getsignal(signal.SIGINT)
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning")
            yield
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)  # Lightning has switched it off, and would exit with 1
        raise KeyboardInterrupt from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
