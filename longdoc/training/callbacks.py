"""What longdoc adds to a stage's Trainer: progress, the best weights, and the checkpoint to resume from."""

import io
import logging
import math
import signal
import threading
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import Tensor

from longdoc.progress import progress
from longdoc.storage import atomic, digest
from longdoc.training import ranks
from longdoc.training.tracking import Tracker

logger = logging.getLogger(__name__)


class Progress(Callback):
    def __init__(self, stage: str, tracker: Tracker, show: bool) -> None:
        self.stage, self.tracker, self.bar_options = stage, tracker, {} if show else {"disable": True}

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        total, done = trainer.estimated_stepping_batches, trainer.global_step
        self.bar = progress(None, self.stage, total=total, initial=done, unit="update", **self.bar_options)

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.losses: list[Tensor] = []
        self.since = time.perf_counter(), module.encoder.tokens_trained

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, index: int) -> None:
        self.bar.update()
        self.losses.append(outputs["loss"])
        if len(self.losses) == trainer.log_every_n_steps or trainer.is_last_batch:  # reading a loss waits for the GPU
            loss, tokens = torch.stack(self.losses).mean().item(), module.encoder.tokens_trained - self.since[1]
            speed = ranks.count() * tokens / (time.perf_counter() - self.since[0])
            values = {"loss": loss, "lr": trainer.optimizers[0].param_groups[0]["lr"], "tokens_per_second": speed}
            self.tracker.log_step(self.stage, trainer.global_step, values)
            self.bar.set_postfix_str(f"loss {loss:.3f}, {speed:,.0f} tokens/s", refresh=False)
            self.on_train_epoch_start(trainer, module)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.bar.close()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        if hasattr(self, "bar"):
            self.bar.close()


class KeepBest(Callback):
    """Holds the weights with the lowest validation loss, and the stage's cost. Both travel in the checkpoint."""

    def __init__(self, stage: str, tracker: Tracker) -> None:
        self.stage, self.tracker, self.clock = stage, tracker, time.perf_counter()
        self.best: dict[str, Tensor] = {}  # the parameters that learn, and the validation logits that they give
        self.record: dict[str, Any] = {"seconds": 0.0, "tokens": 0, "epochs": 0, "best_epoch": 0}

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "record": self.record}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.record = state_dict["best"], state_dict["record"]
        logger.info("%s: resuming after epoch %d", self.stage, self.record["epochs"])

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        module.encoder.tokens_trained = 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop |= trainer.global_step == trainer.max_steps  # else Lightning would not validate

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self.record["epochs"] = trainer.current_epoch + 1
        self.consider(module, module.validation_logits, module.calibrated)
        self.record["tokens"] += sum(ranks.gather(module.encoder.tokens_trained))
        self.record["seconds"] += time.perf_counter() - self.clock
        self.clock = time.perf_counter()

    def consider(self, module: Any, logits: Any, values: dict[str, float]) -> None:
        epoch = self.record["epochs"]
        if math.isnan(values["loss"]):
            logger.warning("%s: training diverged in epoch %d. Lower train.lr.", self.stage, epoch)
            return
        self.tracker.log_epoch(self.stage, epoch, values)
        message = "%s, epoch %d: validation macro F1 %.1f, loss %.3f"
        logger.info(message, self.stage, epoch, 100 * values["macro_f1"], values["loss"])
        if not self.best or values["loss"] < self.record["loss"]:
            learning = {name: value for name, value in module.named_parameters() if value.requires_grad}
            self.best = {name: value.detach().to("cpu", copy=True) for name, value in learning.items()}
            self.best["validation_logits"] = torch.from_numpy(logits)
            self.record |= values | {"best_epoch": epoch}


class Resumable(Checkpoint):
    """Each epoch has a seed of its own and ends with a checkpoint, so a resumed stage ends as an unbroken one."""

    def __init__(self, path: Path, seed: int) -> None:
        self.path, self.seed, self.on_sigterm = path, seed, signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        # Put back what Lightning has replaced. Its own handler exits with 0, and under DDP can hang.
        if threading.current_thread() is threading.main_thread() and self.on_sigterm is not None:
            signal.signal(signal.SIGTERM, self.on_sigterm)

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        torch.manual_seed(int(digest([self.seed, trainer.current_epoch, ranks.rank()]), 16))

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.should_stop and trainer.current_epoch + 1 != trainer.max_epochs:
            trainer.save_checkpoint(self.path, weights_only=False)


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        buffer = io.BytesIO()  # torch.save would hide a full disk behind an error of its own
        torch.save(checkpoint, buffer)
        with atomic(Path(path)) as draft:
            draft.write_bytes(buffer.getbuffer())
