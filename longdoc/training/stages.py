"""Runs a method's stages: a new Trainer for each, resumed or reused where that is possible, with their cost."""

import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from filelock import FileLock
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor

from longdoc.config.settings import Job, TrainSettings
from longdoc.data.batching import Reading
from longdoc.data.corpus import Corpus
from longdoc.data.datamodule import DocumentDataModule
from longdoc.errors import LongdocError
from longdoc.inference.model_folder import save_tensors
from longdoc.methods.base import Logits, Quality, Stage
from longdoc.methods.decision import Decision
from longdoc.methods.neural import Optimization
from longdoc.progress import progress
from longdoc.results.metrics import measure
from longdoc.storage import atomic, cache_folder, digest, write_json
from longdoc.training import ranks
from longdoc.training.callbacks import AtomicCheckpoints, KeepBest, Progress
from longdoc.training.placement import Placement
from longdoc.training.tracking import Tracker
from longdoc.training.trainer_settings import TrainerSettings

logger = logging.getLogger(__name__)

EPOCHS, MOST_EPOCHS, SMALLEST_BATCH = 3, 10, 4
_DOCUMENTS_AT_ONCE = 32


def schedule(examples: int, largest_batch: int, epochs: int | None, settings: TrainSettings) -> tuple[int, int]:
    """Epochs and batch size. Those not given are chosen so that a small corpus still gets `min_updates`."""
    enough = examples * (epochs or EPOCHS) // settings.min_updates
    batch_size = settings.batch_size or min(max(enough, SMALLEST_BATCH), largest_batch)
    needed = round(settings.min_updates / math.ceil(examples / batch_size))
    return epochs or min(max(needed, EPOCHS), MOST_EPOCHS), batch_size


@dataclass
class StageRunner:
    """The `Training` that a method is given."""

    job: Job
    corpus: Corpus
    method: Any
    placement: Placement
    tracker: Tracker
    own_folder: Path
    shared_folder: Path  # for the stages that other jobs of a sweep reuse
    records: dict[str, dict[str, Any]] = field(default_factory=dict)
    unread: dict[str, float] = field(default_factory=dict)
    seconds_saved: float = 0.0  # by reuse and resuming; a job's cost is what it would take alone

    def __post_init__(self) -> None:
        self.data = DocumentDataModule(self.corpus, self.job.scale.max_words)
        self.options = TrainerSettings.of(self.job)

    def run(self, stage: Stage) -> Tensor:
        started = time.perf_counter()
        folder = self.shared_folder if stage.shared else self.own_folder
        path = folder / f"{stage.name}.safetensors"
        with ranks.held_by_first(FileLock(path.with_suffix(".lock"))):
            if ranks.on_first(path.exists):
                logger.info("%s: already trained", stage.name)
            else:
                done = self._train(stage, path.with_suffix(".ckpt"))
                ranks.on_first(lambda: _save_stage(path, done))
                done.best.clear()
        with safetensors.safe_open(path, "pt") as file:
            record = self.records[stage.name] = json.loads(file.metadata()["record"])
            best = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        logits = best.pop("validation_logits").clone()
        self.method.to(self.placement.device).load_state_dict(self.method.state_dict() | best)
        self.seconds_saved += record["seconds"] - (time.perf_counter() - started)
        return logits

    def _train(self, stage: Stage, checkpoint: Path) -> KeepBest:
        settings, options, method, device = self.job.train, self.options, self.method, self.placement.device
        given_epochs = stage.epochs or options.max_epochs or settings.epochs
        epochs, batch_size = schedule(len(stage.examples), stage.batch_size, given_epochs, settings)
        batch_size *= options.accumulate_grad_batches
        seed = int(digest([self.job.seed, stage.name]), 16)
        self.data.serve(stage.examples, batch_size, seed, stage.sample)
        logger.info(
            "%s: %d examples, up to %d epochs, batches of %d", stage.name, len(stage.examples), epochs, batch_size
        )

        method.requires_grad_(False).train()
        for module, _ in stage.rates:
            module.requires_grad_(True)
        weights = self._class_weights(stage.examples) if settings.class_weights == "balanced" else None
        method.optimization = Optimization(
            stage, settings.warmup, settings.weight_decay, options.gradient_clip_val, weights
        )

        def validate(epoch: int) -> tuple[Tensor, Quality]:
            logits = None if epoch else stage.start_logits
            if logits is None:
                logits = self.logits(stage.document_logits, stage.validation)
            return logits, self.judge(logits.nan_to_num(0, 0, 0))

        keeper = KeepBest(stage.name, validate, self.tracker, checkpoint, seed, settings.patience, stage.keep_start)
        bar = Progress(stage.name, self.tracker, options.log_every_n_steps, options.enable_progress_bar)
        # Which parameters a pack uses depends on the method and on the pack.
        together = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False, timeout=ranks.PATIENCE)
        trainer = options.build(
            accelerator=device.type,
            devices=ranks.count(),
            strategy=together if ranks.count() > 1 else "auto",
            # The encoder casts for itself. From Lightning, fp16 needs the loss scaling.
            precision="16-mixed" if self.placement.precision == "16" else "32-true",
            max_epochs=epochs,
            callbacks=[keeper, bar],
            plugins=[LightningEnvironment(), AtomicCheckpoints()],  # else Slurm's variables would set the ranks
            default_root_dir=self.own_folder,
        )
        resume_from = checkpoint if ranks.on_first(checkpoint.exists) else None
        trainer.fit(method, datamodule=self.data, ckpt_path=resume_from, weights_only=True)
        method.requires_grad_(True).zero_grad()
        for optimizer in trainer.optimizers:  # the Trainer is in reference cycles, and would keep this for long
            optimizer.state.clear()
        method.trainer = self.data.trainer = None
        if not keeper.best:
            raise LongdocError(f"The stage {stage.name} ended with no usable weights. Lower train.lr.")
        return keeper

    def _class_weights(self, examples: Sequence[Reading]) -> Tensor:
        share = np.array([example.target for example in examples]).mean(0).clip(1 / len(examples))
        weights = (
            (1 - share).clip(1 / len(examples)) / share if self.corpus.task.multilabel else 1 / (len(share) * share)
        )
        return torch.from_numpy(weights).float().to(self.placement.device)

    def logits(self, score: Logits, readings: Sequence[Reading]) -> Tensor:
        return torch.tensor(self.map(lambda some: score(some).tolist(), readings, "Validating"))

    def decide(self, logits: Tensor) -> tuple[Decision, np.ndarray, np.ndarray]:
        """The decision that suits these validation logits, the true labels, and the labels that it gives."""
        truth = self.data.targets[self.data.validation]
        decision = Decision.fit(logits.numpy(), truth, self.corpus.task.multilabel, self.job.train)
        return decision, truth, decision.labels(decision.probabilities(logits.numpy()))

    def judge(self, logits: Tensor) -> Quality:
        decision, truth, predicted = self.decide(logits)
        macro_f1 = measure(truth, predicted, self.corpus.task, "f1", "macro")
        return Quality(macro_f1, decision.loss(logits.numpy(), truth))

    def map(self, work: Callable[[Sequence[Any]], Sequence[Any]], items: Sequence[Any], description: str) -> list[Any]:
        share = items[ranks.rank() :: ranks.count()]
        results: list[Any] = []
        self.method.eval()
        with torch.no_grad(), progress(None, description, total=len(share), unit="document") as bar:
            for start in range(0, len(share), _DOCUMENTS_AT_ONCE):
                results += work(share[start : start + _DOCUMENTS_AT_ONCE])
                bar.update(len(results) - bar.n)
        shares = ranks.gather(results)
        return [shares[index % len(shares)][index // len(shares)] for index in range(len(items))]

    def remember(self, key: Any, work: Callable[[], Any]) -> Any:
        # The time is part of what is kept, so it is kept for each kind of hardware.
        name = digest([key, self.placement.describe(ranks.count())])
        return self._kept(cache_folder("selections") / f"{name}.json", work)

    def share(self, name: str, work: Callable[[], Any]) -> Any:
        return self._kept(self.shared_folder / f"{name}.json", work)

    def _kept(self, path: Path, work: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        with ranks.held_by_first(FileLock(path.with_suffix(".lock"))):
            if not ranks.on_first(path.exists):
                began = time.perf_counter()
                kept = {"value": work(), "seconds": time.perf_counter() - began}
                ranks.on_first(lambda: write_json(path, kept))
        kept = json.loads(path.read_text(encoding="utf-8"))
        self.seconds_saved += kept["seconds"] - (time.perf_counter() - started)
        return kept["value"]

    def report_reading(self, characters: Sequence[int]) -> None:
        lengths = np.array([len(document.text) for document in self.corpus.train + self.corpus.validation])
        unread = lengths - characters
        self.unread = {"cut_documents": int((unread > 0).sum()), "unread_share": float(unread.sum() / lengths.sum())}
        if unread.any():
            logger.info(
                "Cut: %d of %d training and validation documents. %.1f%% of the text goes unread, and %.1f%% of the "
                "document that loses most.",
                *((unread > 0).sum(), len(unread), 100 * unread.sum() / lengths.sum(), 100 * (unread / lengths).max()),
            )


def _save_stage(path: Path, done: KeepBest) -> None:
    with atomic(path) as draft:
        save_tensors(done.best, draft, {"record": json.dumps(done.record)})
    path.with_suffix(".ckpt").unlink(missing_ok=True)
