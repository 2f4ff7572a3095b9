"""A stage is one `Trainer.fit`. It is resumed or reused where that is possible, and ends with its best weights."""

import json
import logging
import math
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from filelock import FileLock
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor, nn

from longdoc.config.settings import TrainSettings
from longdoc.data.batching import Example, targets_of
from longdoc.data.datamodule import DocumentDataModule
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.errors import LongdocError
from longdoc.inference.model_folder import save_arrays
from longdoc.storage import atomic, cache_folder, digest
from longdoc.training import ranks
from longdoc.training.base import Training
from longdoc.training.callbacks import AtomicCheckpoints, KeepBest, Progress, Resumable
from longdoc.training.keys import fingerprint, selection_key
from longdoc.training.module import DocumentModule
from longdoc.training.placement import Placement
from longdoc.training.trainer_settings import TrainerSettings, lightning_contained

logger = logging.getLogger(__name__)

EPOCHS, MOST_EPOCHS, SMALLEST_BATCH = 3, 10, 4


@dataclass(frozen=True)
class Stage:
    name: str
    module: DocumentModule
    train: Sequence[Example]  # documents, with the chunks that this stage reads
    validation: Sequence[Example]
    epochs: int | None = None  # instead of train.epochs
    frozen: Sequence[nn.Module] = ()  # parts of the module that do not learn
    start: Tensor | None = None  # the validation logits before the first epoch, if those weights may be the best
    shared: bool = False  # other jobs of a sweep may have this very stage, so it is kept where they look
    batch_size: int | None = None  # instead of the one that suits this stage's own examples and epochs
    rate_factor: float = 1.0  # of all learning rates


def schedule(examples: int, largest_batch: int, epochs: int | None, settings: TrainSettings) -> tuple[int, int]:
    """Epochs and batch size. Those not given are chosen so that a small corpus still gets `min_updates`."""
    enough = examples * (epochs or EPOCHS) // settings.min_updates
    batch_size = settings.batch_size or min(max(enough, SMALLEST_BATCH), largest_batch)
    needed = round(settings.min_updates / math.ceil(examples / batch_size))
    return epochs or min(max(needed, EPOCHS), MOST_EPOCHS), batch_size


class StageRunner:
    """What a method's `learn` is given."""

    def __init__(self, training: Training) -> None:
        self.training, self.settings = training, training.settings
        self.placement, self.options = Placement.of(self.settings), TrainerSettings.of(self.settings)
        self.epochs = self.options.max_epochs or self.settings.train.epochs

    def chunk(self, module: DocumentModule, keep: bool) -> tuple[list[Example], list[Example]]:
        """The training and the validation documents. With `keep`, their chunks are costly, and go in the cache."""

        def choose(texts: Sequence[Any]) -> Any:
            def work() -> list[Any]:
                return self.map(module, module.choose_all, texts, "Choosing text")

            if not keep:
                return work()
            key = digest([selection_key(module, texts), self.training.hardware])  # its time is kept too
            return self.training.cached(cache_folder("selections") / f"{key}.json", work)

        data = self.training.data
        train, validation = [(data.texts[rows], data.targets[rows]) for rows in (data.train, data.validation)]
        datamodule = DocumentDataModule(replace(module.chunker, choose=choose), train, validation)
        datamodule.setup("fit")
        return datamodule.documents["train"], datamodule.documents["validation"]

    def run(self, stage: Stage) -> Tensor:
        """Train, or load a finished stage. Returns the validation logits of the weights that it leaves."""
        started, workspace = time.perf_counter(), self.training.workspace
        learning = [parameter for parameter in stage.module.parameters() if parameter.requires_grad]
        for part in stage.frozen:
            part.requires_grad_(False)
        path = (
            workspace.shared if stage.shared else workspace.scratch
        ) / f"{stage.name}-{self._key(stage)}.safetensors"
        with ranks.held_by_first(FileLock(path.with_suffix(".lock"))):
            if ranks.on_first(path.exists):
                logger.info("%s: already trained", stage.name)
            else:
                done = self._train(stage, path.with_suffix(".ckpt"))
                ranks.on_first(lambda: _save_stage(path, done))
                done.best.clear()
        for parameter in learning:
            parameter.requires_grad_(True)
        with safetensors.safe_open(path, "pt") as file:
            record = self.training.stages[stage.name] = json.loads(file.metadata()["record"])
            best = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        logits = best.pop("validation_logits").clone()
        stage.module.to(self.placement.device).load_state_dict(best, strict=False)
        self.training.seconds_saved += record["seconds"] - (time.perf_counter() - started)
        return logits

    def _key(self, stage: Stage) -> str:
        module, options = stage.module, self.options.model_dump(exclude={"enable_progress_bar", "log_every_n_steps"})
        learning = [name for name, parameter in module.named_parameters() if parameter.requires_grad]
        plan = stage.epochs, stage.start is None, module.batch_size, learning, self.settings.seed, options
        return digest([fingerprint(module, stage.train, stage.validation), plan, stage.batch_size, stage.rate_factor])

    def _train(self, stage: Stage, checkpoint: Path) -> KeepBest:
        module, settings, workspace = stage.module, self.settings.train, self.training.workspace
        examples, seed = len(module.training_examples(stage.train)), int(digest([self.settings.seed, stage.name]), 16)
        epochs, batch_size = schedule(examples, module.batch_size, stage.epochs or self.epochs, settings)
        batch_size = (stage.batch_size or batch_size) * self.options.accumulate_grad_batches
        module.rate_factor = stage.rate_factor
        length = "1 epoch" if epochs == 1 else f"up to {epochs} epochs"
        logger.info("%s: %d examples, %s, batches of %d", stage.name, examples, length, batch_size)
        data = DocumentDataModule(module.chunker, batch_size=batch_size, seed=seed)
        data.documents = {"train": list(stage.train), "validation": list(stage.validation)}

        keeper, resuming = KeepBest(stage.name, workspace.tracker), ranks.on_first(checkpoint.exists)
        stopper = EarlyStopping("val/calibrated_loss", patience=settings.patience or sys.maxsize)
        if stage.start is not None and not resuming:
            start = stage.start.numpy()
            keeper.consider(module, start, module.calibrated_metrics(start, targets_of(stage.validation)))
            keeper.record["start_macro_f1"] = keeper.record.get("macro_f1")
            stopper.best_score = torch.tensor(keeper.record.get("loss", math.inf))
        bar = Progress(stage.name, workspace.tracker, self.options.enable_progress_bar)
        with lightning_contained():
            trainer = self.options.build(
                callbacks=(keeper, stopper, bar, Resumable(checkpoint, seed)),
                plugins=(AtomicCheckpoints(),),
                accelerator=self.placement.device.type,
                devices=ranks.count(),
                strategy=DDPStrategy(broadcast_buffers=False, timeout=ranks.TIMEOUT) if ranks.count() > 1 else "auto",
                # The encoder casts for itself. From Lightning, fp16 needs the loss scaling.
                precision="16-mixed" if self.placement.precision == "16" else "32-true",
                max_epochs=epochs,
                default_root_dir=workspace.logs / stage.name,
            )
            trainer.fit(module.train(), data, ckpt_path=checkpoint if resuming else None, weights_only=True)
        module.zero_grad()
        for optimizer in trainer.optimizers:  # the Trainer is in reference cycles, and would keep this for long
            optimizer.state.clear()
        module.trainer = None
        if not keeper.best:
            raise LongdocError(f"The stage {stage.name} ended with no usable weights. Lower train.lr.")
        return keeper

    def map(self, module: nn.Module, work: Callable[[Any], Any], items: Sequence[Any], description: str) -> list[Any]:
        """One result for each item, from a module that does not learn meanwhile."""
        module.to(self.placement.device).eval()
        with torch.no_grad():
            return ranks.map_batches(work, items, description)

    def logits(self, module: DocumentModule, documents: Sequence[Example]) -> Tensor:
        return torch.tensor(self.map(module, lambda some: module.document_logits(some).tolist(), documents, "Scoring"))

    def with_vectors(self, module: DocumentModule, documents: Sequence[Example]) -> list[Example]:
        """The documents as the encoder now sees them, unless they have vectors. Scoring them no longer runs it."""
        if all(document.vectors is not None for document in documents):
            return list(documents)

        def encode(some: Sequence[Example]) -> list[Tensor]:
            vectors = module.chunk_vectors(some).cpu().split([len(one.chunks) for one in some])
            return [part.clone() for part in vectors]  # a view would travel between processes with its whole base

        encoded = self.map(module, encode, documents, "Encoding")
        return [replace(document, vectors=vectors) for document, vectors in zip(documents, encoded, strict=True)]

    def cached(self, name: str, key: str, work: Callable[[], Any]) -> Any:
        """A result that JSON can hold, kept like a shared stage. `key` is a `fingerprint`."""
        return self.training.cached(self.training.workspace.shared / f"{name}-{key}.json", work)

    def class_names(self, tokenizer: Tokenizer) -> list[TokenizedText]:
        return list(tokenizer([name.replace("_", " ") for name in self.training.data.task.classes]))

    def vocabulary(self, encoder: Encoder, tokenizer: Tokenizer, documents: list[Example]) -> AbstractContextManager:
        """Within the block, the encoder holds only the tokens in use, unless the user saves checkpoints of it."""
        if any(isinstance(callback, Checkpoint) for callback in self.options.own_callbacks()):
            return nullcontext()
        used = np.zeros(encoder.model.config.vocab_size, dtype=bool)
        texts = [*(one.text for one in documents), *self.class_names(tokenizer)]
        for ids in (tokenizer.prefix, tokenizer.suffix, *(text.ids for text in texts)):
            used[ids] = True
        return encoder.vocabulary(np.flatnonzero(used))


def _save_stage(path: Path, done: KeepBest) -> None:
    with atomic(path) as draft:
        save_arrays(
            {name: value.numpy() for name, value in done.best.items()}, draft, {"record": json.dumps(done.record)}
        )
    path.with_suffix(".ckpt").unlink(missing_ok=True)
