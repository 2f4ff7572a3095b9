"""What happens around the updates of a stage: progress, validation, early stopping and the resume checkpoint."""

import io
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import Tensor

from longdoc.methods.base import Quality
from longdoc.process import exit_on_sigterm
from longdoc.progress import progress
from longdoc.storage import atomic, digest
from longdoc.training import ranks
from longdoc.training.tracking import Tracker

logger = logging.getLogger(__name__)


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()  # torch.save would hide a full disk behind an error of its own
        torch.save(checkpoint, buffer)
        with atomic(Path(path)) as draft:
            draft.write_bytes(buffer.getbuffer())


class Progress(Callback):
    def __init__(self, stage: str, tracker: Tracker, log_every: int, show: bool) -> None:
        self.stage, self.tracker, self.log_every = stage, tracker, log_every
        self.bar_options = {} if show else {"disable": True}

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        total = trainer.estimated_stepping_batches
        self.bar = progress(
            None, self.stage, total=total, initial=trainer.global_step, unit="update", **self.bar_options
        )

    def on_train_epoch_start(self, trainer: Trainer, method: Any) -> None:
        self._restart(method)

    def _restart(self, method: Any) -> None:
        self.losses: list[Tensor] = []
        self.since = time.perf_counter(), method.encoder.tokens_trained

    def on_train_batch_end(self, trainer: Trainer, method: Any, outputs: Any, batch: Any, index: int) -> None:
        self.bar.update()
        self.losses.append(outputs["loss"])
        if len(self.losses) == self.log_every or trainer.is_last_batch:  # reading a loss waits for the GPU
            loss = torch.stack(self.losses).mean().item()
            speed = (
                ranks.count() * (method.encoder.tokens_trained - self.since[1]) / (time.perf_counter() - self.since[0])
            )
            values = {"loss": loss, "lr": trainer.optimizers[0].param_groups[0]["lr"], "tokens_per_second": speed}
            self.tracker.log_step(self.stage, trainer.global_step, values)
            self.bar.set_postfix_str(f"loss {loss:.3f}, {speed:,.0f} tokens/s", refresh=False)
            self._restart(method)

    def on_train_end(self, trainer: Trainer, method: Any) -> None:
        self.bar.close()


class KeepBest(Callback):
    """Validates after each epoch. Its state travels in the checkpoint, so a resumed stage ends as an unbroken one."""

    def __init__(
        self,
        stage: str,
        validate: Callable[[int], tuple[Tensor, Quality]],
        tracker: Tracker,
        checkpoint: Path,
        seed: int,
        patience: int | None,
        keep_start: bool,
    ) -> None:
        self.stage, self.validate, self.tracker, self.checkpoint = stage, validate, tracker, checkpoint
        self.seed, self.patience, self.keep_start = seed, patience, keep_start
        self.best: dict[str, Tensor] = {}  # the learning parameters, and the validation logits that they give
        self.record: dict[str, Any] = {"seconds": 0.0, "tokens": 0, "epochs": 0, "best_epoch": 0}
        self._clock = time.perf_counter()

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "record": self.record}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.record = state_dict["best"], state_dict["record"]
        logger.info("%s: resuming after epoch %d", self.stage, self.record["epochs"])

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        exit_on_sigterm()  # Lightning's own handler exits with 0, and under DDP can hang
        if self.keep_start and not self.record["epochs"]:
            self._consider(method, epoch=0)
            self.record["start_macro_f1"] = self.record.get("macro_f1")

    def on_train_epoch_start(self, trainer: Trainer, method: Any) -> None:
        torch.manual_seed(int(digest([self.seed, trainer.current_epoch, ranks.rank()]), 16))
        method.train().encoder.tokens_trained = 0

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        epoch = self.record["epochs"] = trainer.current_epoch + 1
        finite = self._consider(method, epoch)
        self.record["tokens"] += sum(ranks.gather(method.encoder.tokens_trained))
        self.record["seconds"] += time.perf_counter() - self._clock
        self._clock = time.perf_counter()
        if not finite or (self.patience and epoch - self.record["best_epoch"] >= self.patience):
            trainer.should_stop = True
        elif epoch < (trainer.max_epochs or 0):
            trainer.save_checkpoint(self.checkpoint)

    def _consider(self, method: Any, epoch: int) -> bool:
        """Keep the present weights if they are the best so far. False if they have diverged."""
        logits, quality = self.validate(epoch)
        if not logits.isfinite().all():
            logger.warning("%s: training diverged in epoch %d. Lower train.lr.", self.stage, epoch)
            return False
        values = quality._asdict()
        self.tracker.log_epoch(self.stage, epoch, values)
        logger.info(
            "%s, epoch %d: validation macro F1 %.1f, loss %.3f", self.stage, epoch, 100 * quality.macro_f1, quality.loss
        )
        if not self.best or quality.loss < self.record["loss"]:
            learning = {name: value for name, value in method.named_parameters() if value.requires_grad}
            self.best = {name: value.detach().to("cpu", copy=True) for name, value in learning.items()}
            self.best["validation_logits"] = logits
            self.record |= values | {"best_epoch": epoch}
        return True
