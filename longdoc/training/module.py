"""A network as a LightningModule. A user's own Trainer and longdoc's stages call the same hooks."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics import MeanMetric, MetricCollection, classification

from longdoc.config.settings import TrainSettings
from longdoc.data.batching import Batch, Example, one_for_each_chunk, targets_of
from longdoc.data.corpus import Task
from longdoc.data.datamodule import Chunker
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.encoder.pack import within_budget
from longdoc.models.base import State
from longdoc.models.calibration import Calibrator
from longdoc.models.network import Network
from longdoc.models.neural import NeuralModel
from longdoc.results import metrics
from longdoc.training import ranks

_MIXED = {"bf16-mixed": "bf16", "16-mixed": "16"}


def default_rate(width: int) -> float:
    """Wider encoders need lower rates: about 1e-4 for MiniLM, 4e-5 at base size and 3e-5 at large."""
    return 4e-5 * (768 / width) ** 1.3


class DocumentModule(Network, LightningModule):
    """By default, each chunk learns its document's label."""

    batch_size = 16  # examples in an update, unless the corpus is small
    learns_by_document = False  # an example is a document, and not one of its chunks
    rate_factor = 1.0  # of all learning rates
    train_settings: TrainSettings
    gradient_clip: float | None
    validation_logits: np.ndarray  # of the latest validation, in the documents' order
    calibrated: dict[str, float]  # and its `calibrated_metrics`

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        self.automatic_optimization = False  # an update is several packs, each with its own backward pass
        self.metrics = nn.ModuleDict({prefix: _metrics(task, prefix) for prefix in ("val/", "test/")})
        self.losses = nn.ModuleDict({key: MeanMetric("disable", sync_on_compute=False) for key in self.metrics})
        self._class_weights: Tensor | None = None
        self._scored: list[tuple[np.ndarray, Any]] = []

    @property
    def chunker(self) -> Chunker:
        batch_size = self.train_settings.batch_size or self.batch_size
        return Chunker(self.task, self.tokenizer, self.choose_all, self.training_examples, batch_size)

    def training_examples(self, documents: Sequence[Example]) -> list[Example]:
        return list(documents) if self.learns_by_document else one_for_each_chunk(documents)

    def rates(self) -> list[tuple[nn.Module, float]]:
        """What learns, and how fast."""
        rate = self.train_settings.lr or default_rate(self.encoder.width)
        layers = [self.head, *([self.attention] if self.attention else [])]
        return [(self.encoder, rate), *((layer, rate * self.train_settings.head_lr_factor) for layer in layers)]

    def loss(self, logits: Tensor, targets: np.ndarray, class_weights: Tensor | None = None) -> Tensor:
        """Summed over the examples."""
        return self._losses(logits, targets, class_weights).mean(1).sum()

    def _losses(self, logits: Tensor, targets: np.ndarray, class_weights: Tensor | None) -> Tensor:
        """[examples, 1], or with several labels to a document [examples, labels]."""
        truth, logits = torch.from_numpy(targets).to(logits.device, non_blocking=True), logits.float()
        if not self.task.multilabel:
            return functional.cross_entropy(logits, truth, weight=class_weights, reduction="none")[:, None]
        return functional.binary_cross_entropy_with_logits(logits, truth, pos_weight=class_weights, reduction="none")

    def _training_loss(self, examples: Sequence[Example]) -> Tensor:
        if self.learns_by_document:
            return self.loss(self.document_logits(examples), targets_of(examples), self._class_weights)
        if examples[0].weights is None:
            return self.loss(self.chunk_logits(examples), targets_of(examples), self._class_weights)
        weights = torch.from_numpy(np.concatenate([one.weights for one in examples])).to(self.device, non_blocking=True)
        losses = self._losses(self.chunk_logits(examples), targets_of(examples), self._class_weights)
        return (losses * weights).mean(1).sum()

    def forward(self, batch: Batch) -> Tensor:
        """Logits, as [documents, classes]."""
        if not batch.examples:
            return torch.zeros(0, len(self.task.classes), device=self.device)
        return self.document_logits(batch.examples).float()

    # Training

    def setup(self, stage: str) -> None:
        for encoder in self.encoders():
            encoder.precision = _MIXED.get(self.trainer.precision, encoder.precision)

    def transfer_batch_to_device(self, batch: Batch, device: Any, dataloader_idx: int) -> Batch:
        return batch  # spans into the token store: the encoder moves each pack as it builds it

    def on_train_start(self) -> None:
        if self.train_settings.class_weights == "balanced":
            targets = targets_of(self.trainer.train_dataloader.examples)  # type: ignore[union-attr]
            prior = targets.mean(0).clip(1 / len(targets))
            weights = (1 - prior).clip(1 / len(targets)) / prior if self.task.multilabel else 1 / (len(prior) * prior)
            self._class_weights = torch.from_numpy(weights).float().to(self.device)

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        examples = sorted(batch.examples, key=lambda one: -one.token_count)  # equal lengths share attention calls
        specials = self.tokenizer.special_count
        sizes = [len(one.chunks) * specials + one.token_count * (one.vectors is None) for one in examples]
        packs = [examples[rows] for rows in within_budget(sizes, self.encoder.batch_tokens)]
        without_exchange = getattr(self.trainer.strategy, "block_backward_sync", nullcontext)
        total = torch.zeros((), device=self.device)
        for pack in packs:
            with nullcontext() if pack is packs[-1] else without_exchange():
                loss = self._training_loss(pack)
                self.manual_backward(loss * batch.weight + self._touch_parameters(pack is packs[-1]))
            total += loss.detach()
        optimizer: Any = self.optimizers()
        optimizer.step()
        optimizer.zero_grad()
        self.lr_schedulers().step()  # type: ignore[union-attr]
        self.log("train/loss", total / len(examples), prog_bar=True, batch_size=len(examples))
        return total / len(examples)

    def _touch_parameters(self, exchanging: bool) -> Any:
        """Zero. DDP waits for a gradient of every parameter, and which ones a pack uses depends on the pack."""
        if not exchanging or self.trainer.world_size == 1:
            return 0
        return 0 * sum(parameter.view(-1)[0] for parameter in self.parameters() if parameter.requires_grad)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.gradient_clip:
            nn.utils.clip_grad_norm_(self.parameters(), self.gradient_clip)

    def configure_optimizers(self) -> Any:
        decaying = {id(module.weight) for module in self.modules() if isinstance(module, nn.Linear)}
        decay = self.train_settings.weight_decay
        groups = [
            {"params": parameters, "lr": rate * self.rate_factor, "weight_decay": decay if decays else 0.0}
            for module, rate in self.rates()
            for decays in (True, False)
            if (parameters := [p for p in module.parameters() if p.requires_grad and (id(p) in decaying) == decays])
        ]
        # Fused AdamW would leave fp16 gradients scaled when they are clipped. None still allows `foreach`.
        optimizer = torch.optim.AdamW(groups, fused=None if self.encoder.precision == "16" else True)
        updates = self.trainer.estimated_stepping_batches
        if not 0 < updates < float("inf"):  # a Trainer with no end, as with max_epochs=-1
            return [optimizer], [torch.optim.lr_scheduler.ConstantLR(optimizer, 1.0)]
        warm = self.train_settings.warmup * updates

        def up_then_down(update: int) -> float:
            return max(0.0, min((update + 1) / (warm + 1), (updates - update) / max(updates - warm, 1)))

        return [optimizer], [torch.optim.lr_scheduler.LambdaLR(optimizer, up_then_down)]

    # Validation, testing and prediction

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        self._scored += zip(self(batch).cpu().numpy(), (example.target for example in batch.examples), strict=True)

    def test_step(self, batch: Batch, batch_index: int) -> None:
        self.validation_step(batch, batch_index)

    def predict_step(self, batch: Batch, batch_index: int) -> Tensor:
        """Probabilities, as [documents, classes]."""
        return self(batch).sigmoid() if self.task.multilabel else self(batch).softmax(1)

    def on_validation_epoch_end(self) -> None:
        self.validation_logits, targets = self._log_metrics("val/")
        self.calibrated = self.calibrated_metrics(self.validation_logits, targets)
        self.log_dict({f"val/calibrated_{name}": value for name, value in self.calibrated.items()}, sync_dist=True)

    def on_test_epoch_end(self) -> None:
        self._log_metrics("test/")

    def _log_metrics(self, prefix: str) -> tuple[np.ndarray, np.ndarray]:
        """Every process scores all the documents' logits, so none is counted twice to even out the shares."""
        logits, targets = map(np.array, zip(*ranks.gather_in_order(self._scored), strict=True))
        self._scored, collection, loss = [], self.metrics[prefix], self.losses[prefix]
        predicted = Calibrator.identity(self.task).predict(np.nan_to_num(logits))
        sides = (metrics.scored_columns(side, self.task) for side in (predicted, targets > 0))
        inputs = (side.astype(np.int64) if self.task.multilabel else side.argmax(1) for side in sides)
        collection.update(*(torch.from_numpy(side).to(self.device) for side in inputs))  # type: ignore[operator]
        loss.update(self.loss(torch.from_numpy(logits).to(self.device), targets) / len(logits))  # type: ignore[operator]
        self.log(f"{prefix}loss", loss, prog_bar=True)  # type: ignore[arg-type]
        self.log_dict(collection, prog_bar=True)  # type: ignore[arg-type]
        return logits, targets

    def calibrated_metrics(self, logits: np.ndarray, targets: np.ndarray) -> dict[str, float]:
        """What a model with these validation logits would score once it is calibrated. longdoc chooses by the loss."""
        if not np.isfinite(logits).all():
            return {"macro_f1": 0.0, "loss": float("nan")}
        truth = targets > 0
        calibrator = Calibrator.fit(logits, truth, self.task.multilabel, self.train_settings)
        macro_f1 = metrics.macro_f1(truth, calibrator.predict(logits), self.task)
        return {"macro_f1": macro_f1, "loss": calibrator.loss(logits, truth)}

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["longdoc"] = {
            "task": asdict(self.task),
            "model": vars(NeuralModel(self).description()),
            "train": self.train_settings.model_dump(),
            "gradient_clip": self.gradient_clip,
            "attention_dropout": self.encoder.attention_dropout,
        }

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, map_location: Any = "cpu", strict: bool = True) -> Self:  # type: ignore[override]
        """The checkpoint holds the encoder's configuration and the tokenizer, so this needs no network."""
        checkpoint = torch.load(checkpoint_path, map_location="cpu", weights_only=True)
        saved = checkpoint["longdoc"]
        module: Any = NeuralModel.described(Task(**saved["task"]), State(**saved["model"])).network
        module.train_settings, module.gradient_clip = TrainSettings(**saved["train"]), saved["gradient_clip"]
        module.encoder.attention_dropout = saved["attention_dropout"]
        module.load_state_dict(checkpoint["state_dict"], strict)
        return module.to(map_location).train()


def _metrics(task: Task, prefix: str) -> MetricCollection:
    count = len(task.classes) + task.none_class
    if task.multilabel:
        f1: Any = classification.MultilabelF1Score
        accuracy: Any = classification.MultilabelExactMatch(count, sync_on_compute=False)
    else:
        f1, accuracy = (
            classification.MulticlassF1Score,
            classification.MulticlassAccuracy(count, average="micro", sync_on_compute=False),
        )
    scores = {f"{average}_f1": f1(count, average=average, sync_on_compute=False) for average in ("macro", "micro")}
    return MetricCollection({"accuracy": accuracy, **scores}, prefix=prefix, compute_groups=False)
