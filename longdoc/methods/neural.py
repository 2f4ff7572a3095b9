"""The base of the methods around an encoder: which text, how its outputs combine, and one optimiser update."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from longdoc.config.settings import Job, Section
from longdoc.data.batching import Batch, Chunk, Reading
from longdoc.data.chunking import total_length
from longdoc.data.corpus import Task
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder, token_limit
from longdoc.encoder.loading import empty_model, pretrained_config, pretrained_model, pretrained_tokenizer
from longdoc.encoder.pack import within_budget
from longdoc.errors import LongdocError
from longdoc.methods.base import Assets, Method, Scores, Stage, Training
from longdoc.methods.pooling import pool_logits
from longdoc.methods.probe import linear_probe


class InputSettings(Section):
    max_tokens: Annotated[int, Field(ge=8)] | None  # special tokens included; None is all that the encoder takes


@dataclass
class Optimization:
    """How the stage in progress is optimised."""

    stage: Stage
    warmup: float
    weight_decay: float
    clip: float | None
    class_weights: Tensor | None


def default_rate(width: int) -> float:
    """Wider encoders need lower rates: about 1e-4 for MiniLM, 4e-5 at base size and 3e-5 at large."""
    return 4e-5 * (768 / width) ** 1.3


class EncoderMethod(Method):
    """A subclass gives `choose`. By default each chunk learns its document's label, and their scores are pooled."""

    Settings: ClassVar[type[Section]] = InputSettings
    batch_size: ClassVar[int] = 16
    learns_by_document: ClassVar[bool] = False  # an example is a document, and not one of its chunks
    optimization: Optimization

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task)
        self.automatic_optimization = False  # an update is several packs, each with its own backward pass
        self.encoder = encoder
        self.tokenizer = tokenizer
        self.room: int = (settings.max_tokens or encoder.max_tokens) - tokenizer.special_count  # for text in a chunk
        self.head = nn.Linear(encoder.width, len(task.classes))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    # What a method decides

    def choose(self, text: TokenizedText) -> Sequence[Chunk]:
        """The encoder inputs of a document, each of at most `self.room` tokens."""
        raise NotImplementedError

    def document_logits(self, readings: Sequence[Reading]) -> Tensor:
        return self.pooled(self.chunk_logits(readings), readings, getattr(self.settings, "pooling", "mean"))

    def learn(self, training: Training, train: list[Reading], validation: list[Reading]) -> Tensor:
        return training.run(replace(self.chunk_stage("main", training.job, train, validation), shared=True))

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        """For the estimate of a run's time."""
        return self.read(text).token_count

    # What it has to work with

    def read(self, text: TokenizedText) -> Reading:
        return Reading(text, self.choose(text) if len(text) else [[(0, 0)]])

    def sequences(self, readings: Sequence[Reading]) -> list[np.ndarray]:
        return [self.tokenizer.sequence(one.text, chunk) for one in readings for chunk in one.chunks]

    def chunk_vectors(self, readings: Sequence[Reading]) -> Tensor:
        """One row for each chunk of each reading."""
        if readings[0].vectors is not None:
            return torch.cat([reading.vectors for reading in readings if reading.vectors is not None]).to(self.device)
        return self.encoder(self.sequences(readings))

    def with_vectors(self, training: Training, readings: Sequence[Reading]) -> list[Reading]:
        """The readings as the encoder now sees them. Scoring them no longer runs it."""

        def encode(some: Sequence[Reading]) -> list[Tensor]:
            vectors = self.chunk_vectors(some).cpu().split([len(reading.chunks) for reading in some])
            return [part.clone() for part in vectors]  # a view would travel between processes with its whole base

        encoded = training.map(encode, readings, "Encoding")
        return [replace(reading, vectors=vectors) for reading, vectors in zip(readings, encoded, strict=True)]

    def chunk_logits(self, readings: Sequence[Reading]) -> Tensor:
        return self.head(self.chunk_vectors(readings))

    def pooled(self, chunk_logits: Tensor, readings: Sequence[Reading], pooling: str = "mean") -> Tensor:
        by_document = chunk_logits.split([len(reading.chunks) for reading in readings])
        return torch.stack([pool_logits(logits, pooling, self.task.multilabel) for logits in by_document])

    def rates(self, job: Job) -> list[tuple[nn.Module, float]]:
        rate = job.train.lr or default_rate(self.encoder.width)
        return [(self.encoder, rate), (self.head, rate * job.train.head_lr_factor)]

    def chunk_stage(self, name: str, job: Job, train: Sequence[Reading], validation: Sequence[Reading]) -> Stage:
        examples = [example for reading in train for example in reading.one_for_each_chunk()]
        return Stage(
            name, examples, self.chunk_logits, validation, self.document_logits, self.rates(job), self.batch_size
        )

    def loss(self, logits: Tensor, examples: Sequence[Reading], class_weights: Tensor | None = None) -> Tensor:
        """Summed over the examples."""
        targets = torch.from_numpy(np.array([one.target for one in examples])).to(logits.device, non_blocking=True)
        if self.task.multilabel:
            losses = functional.binary_cross_entropy_with_logits(
                logits, targets, pos_weight=class_weights, reduction="none"
            )
            return losses.mean(1).sum()
        return functional.cross_entropy(logits, targets, weight=class_weights, reduction="sum")

    def log_loss(self, logits: Tensor, examples: Sequence[Reading]) -> Tensor:
        """Summed over the labels too, as a penalised fit needs it."""
        return self.loss(logits, examples) * (len(self.task.classes) if self.task.multilabel else 1)

    # Method

    @classmethod
    def check(cls, job: Job) -> None:
        wanted, limit = cls.settings_of(job).max_tokens, token_limit(pretrained_config(job.encoder.name))
        pretrained_tokenizer(job.encoder.name)
        if wanted and wanted > limit:
            raise LongdocError(
                f"method.max_tokens={wanted} cannot work: {job.encoder.name} reads at most {limit} tokens. "
                "For longer inputs use method=longformer or encoder=modernbert."
            )

    @classmethod
    def starting_model(cls, job: Job) -> Any:
        return pretrained_model(job.encoder.name)

    @classmethod
    def create(cls, job: Job, task: Task) -> Self:
        tokenizer = Tokenizer.adopt(pretrained_tokenizer(job.encoder.name), job.normalize_arabic)
        options = job.encoder.model_dump(exclude={"name", "label"})
        return cls(cls.settings_of(job), task, Encoder(cls.starting_model(job), **options), tokenizer)

    @classmethod
    def restore(cls, settings: Any, task: Task, assets: Assets) -> Self:
        saved = json.loads(assets["encoder.json"])
        encoder = Encoder(empty_model(saved["config"]), pooling=saved["pooling"])
        return cls(settings, task, encoder, Tokenizer(assets["tokenizer.json"]))

    def assets(self) -> Assets:
        config = json.loads(self.encoder.model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)  # it can be a path on the training machine
        described = json.dumps({"pooling": self.encoder.pooling, "config": config}, indent=1)
        return {"encoder.json": described, "tokenizer.json": self.tokenizer.definition}

    def run_on(self, device: torch.device, precision: str, batch_tokens: int | None) -> None:
        for module in list(self.to(device).modules()):
            if isinstance(module, Encoder):
                module.precision = "32" if precision == "int8" else precision
                if precision == "int8":
                    module.quantize()
                module.batch_tokens = batch_tokens or (16384 if device.type == "cuda" else 4096)

    def choose_all(self, training: Training) -> list[Sequence[Chunk]]:
        def choose(texts: Sequence[TokenizedText]) -> list[Sequence[Chunk]]:
            return [self.read(text).chunks for text in texts]

        return training.map(choose, training.data.store.texts, "Choosing text")

    def fit(self, training: Training) -> Tensor:
        store = training.data.tokenize(self.tokenizer)
        train, validation = training.data.readings(self.choose_all(training))
        training.report_reading([total_length(reading.characters()) for reading in train + validation])
        with self.encoder.vocabulary(store.vocabulary):
            self.start_head(training, train)
            return self.learn(training, train, validation)

    def start_head(self, training: Training, train: list[Reading]) -> None:
        job, chunks = training.job, [chunk for reading in train for chunk in reading.one_for_each_chunk()]
        # The probe never takes more than a ninth of the time of the epochs, so a single epoch goes without.
        affordable = len(chunks) * ((job.trainer.get("max_epochs") or job.train.epochs or 3) - 1) // 2
        order = np.random.default_rng(job.seed).permutation(len(chunks))
        sample = [chunks[index] for index in order[: min(job.train.probe_examples, affordable)]]

        def probe() -> dict[str, list]:
            vectors = torch.tensor(training.map(lambda some: self.chunk_vectors(some).tolist(), sample, "Probing"))
            fitted = linear_probe(vectors, len(self.task.classes), lambda logits: self.log_loss(logits, sample))
            return {name: values.tolist() for name, values in fitted.items()}

        if sample:
            fitted = training.share("probe", probe)
            self.head.load_state_dict({name: torch.tensor(values) for name, values in fitted.items()})

    def score(self, texts: Sequence[str]) -> Scores:
        readings = [self.read(text) for text in self.tokenizer(texts)]
        return Scores(self.document_logits(readings), [reading.characters() for reading in readings])

    # LightningModule

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        plan = self.optimization
        examples = sorted(batch.examples, key=lambda one: -one.token_count)  # equal lengths share attention calls
        specials = self.tokenizer.special_count
        sizes = [len(one.chunks) * specials + one.token_count * (one.vectors is None) for one in examples]
        groups = list(within_budget(sizes, self.encoder.batch_tokens))
        total = torch.zeros((), device=self.device)
        for group in groups:
            skip_exchange = getattr(self.trainer.strategy, "block_backward_sync", nullcontext)
            with nullcontext() if group is groups[-1] else skip_exchange():
                loss = self.loss(plan.stage.example_logits(examples[group]), examples[group], plan.class_weights)
                self.manual_backward(loss * batch.weight)
            total += loss.detach()
        optimizer: Any = self.optimizers()
        schedule: Any = self.lr_schedulers()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        return total / len(examples)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.optimization.clip:
            nn.utils.clip_grad_norm_(self.parameters(), self.optimization.clip)

    def configure_optimizers(self) -> Any:
        plan = self.optimization
        decaying = {id(module.weight) for module in self.modules() if isinstance(module, nn.Linear)}
        groups = [
            {
                "params": [parameter for parameter in module.parameters() if (id(parameter) in decaying) == decays],
                "lr": rate,
                "weight_decay": plan.weight_decay * decays,
            }
            for module, rate in plan.stage.rates
            for decays in (True, False)
        ]
        # Fused AdamW would leave fp16 gradients scaled when they are clipped.
        optimizer = torch.optim.AdamW(groups, fused=self.encoder.precision != "16")
        updates = self.trainer.estimated_stepping_batches
        warm = plan.warmup * updates

        def up_then_down(update: int) -> float:
            return max(0.0, min((update + 1) / (warm + 1), (updates - update) / max(updates - warm, 1)))

        return [optimizer], [torch.optim.lr_scheduler.LambdaLR(optimizer, up_then_down)]
