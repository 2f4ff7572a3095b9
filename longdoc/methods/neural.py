"""The base of the methods around an encoder: how one is built, and its recipe of stages."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from longdoc.config.composer import Composer, job_settings
from longdoc.config.settings import FitSettings
from longdoc.data.batching import Example
from longdoc.data.chunking import total_length
from longdoc.data.corpus import Task
from longdoc.data.inputs import label_name
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder, token_limit
from longdoc.encoder.loading import pretrained_config, pretrained_model, pretrained_tokenizer
from longdoc.errors import LongdocError
from longdoc.inference.model_folder import SavedModel, save_model
from longdoc.models.calibration import Calibrator
from longdoc.models.kinds import name_of
from longdoc.models.network import InputSettings
from longdoc.models.neural import NeuralModel
from longdoc.storage import expanded
from longdoc.training import ranks
from longdoc.training.base import Method, Trained, Training
from longdoc.training.estimate import announce_cpu_time
from longdoc.training.keys import fingerprint
from longdoc.training.module import DocumentModule
from longdoc.training.probe import load_layers, probe_head, probe_sample
from longdoc.training.stages import Stage, StageRunner
from longdoc.training.trainer_settings import TrainerSettings

__all__ = ["EncoderMethod", "InputSettings"]


class _PoolingSettings(InputSettings):
    pooling: str


class EncoderMethod(DocumentModule, Method):
    """A subclass gives `choose`. It may also change `document_logits`, and `learn` to train in several stages."""

    costly_choice = False  # `choose` is worth keeping in the cache
    probes_on_start = False

    def learn(self, training: StageRunner, train: list[Example], validation: list[Example]) -> Tensor:
        """Run the stages, and return the logits of the validation documents."""
        return training.run(Stage("main", self, train, validation, shared=True))

    def chunk_classifier(self, pooling: str = "mean") -> DocumentModule:
        """This encoder and head alone, for a stage. It has no other settings, so several methods can share it."""
        part = DocumentModule(_PoolingSettings(pooling=pooling), self.task, self.encoder, self.tokenizer)
        part.head, part.attention = self.head, self.attention if pooling == "attention" else None
        part.train_settings, part.gradient_clip = self.train_settings, self.gradient_clip
        return part

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        """For the estimate of a run's time."""
        return Example(text, self.choose_all([text])[0]).token_count

    @classmethod
    def from_pretrained(
        cls,
        encoder: str | Path,
        classes: Sequence[Any],
        *,
        multilabel: bool = False,
        language: str = "en",
        overrides: dict[str, Any] | None = None,
        **settings: Any,
    ) -> Self:
        """The method before training, for a Trainer of your own.

        `encoder` is a choice such as "minilm", a Hugging Face name or a folder. `settings` are the method's own, such
        as max_tokens. `overrides` holds other keys of the command line, such as {"train.lr": 2e-5}.
        """
        composer = Composer()
        name = next((name for kind in cls.__mro__ if (name := name_of(kind)) in composer.options("method")), None)
        choices = {"method": name or "truncation", "encoder.name": composer.encoders().get(str(encoder), encoder)}
        values = job_settings(choices | (overrides or {}))
        inherited = {key: value for key, value in values["method"].items() if name and key in cls.Settings.model_fields}
        values["method"] = inherited | settings
        job = FitSettings.checked({key: values[key] for key in FitSettings.model_fields})
        task = Task(tuple(map(label_name, classes)), multilabel, language=language)
        if len(set(task.classes)) != len(task.classes) or len(task.classes) < 2:
            raise LongdocError("classes must name two classes or more, each of them once.")
        cls.check(job)
        method = cls.create(cls.settings_of(job), task, job)
        method.probes_on_start = True
        return method.train()

    @classmethod
    def create(cls, settings: Any, task: Task, job: FitSettings) -> Self:
        tokenizer = Tokenizer.adopt(pretrained_tokenizer(job.encoder.name), job.normalize_arabic)
        options = job.encoder.model_dump(exclude={"name", "label"})
        method = cls(settings, task, Encoder(cls.starting_model(settings, job.encoder.name), **options), tokenizer)
        method.train_settings, method.gradient_clip = job.train, TrainerSettings.of(job).gradient_clip_val
        method.encoder.batch_tokens = job.train.batch_tokens or method.encoder.batch_tokens
        method.encoder.freeze_lowest(job.train.frozen_layers)
        method.save_hyperparameters(settings.model_dump(mode="json") | {"encoder": job.encoder.name})
        return method

    @classmethod
    def starting_model(cls, settings: Any, encoder: str) -> Any:
        return pretrained_model(encoder)

    @classmethod
    def check(cls, job: FitSettings) -> None:
        TrainerSettings.of(job).check()
        wanted, limit = cls.settings_of(job).max_tokens, cls.token_limit(pretrained_config(job.encoder.name))
        pretrained_tokenizer(job.encoder.name)
        if wanted and wanted > limit:
            raise LongdocError(
                f"method.max_tokens={wanted} cannot work: {job.encoder.name} reads at most {limit} tokens. "
                "For longer inputs use method=longformer or encoder=modernbert."
            )

    @classmethod
    def token_limit(cls, config: Any) -> float:
        return token_limit(config)

    @classmethod
    def learn_from(cls, settings: Any, training: Training) -> Trained:
        runner, job, data = StageRunner(training), training.settings, training.data
        with training.not_charged():
            torch.manual_seed(job.seed)
            model = NeuralModel(method := cls.create(settings, data.task, job))
            model.run_on(str(runner.placement.device), runner.placement.precision, job.train.batch_tokens)
            training.hardware = runner.placement.describe(ranks.count())
            if runner.placement.device.type == "cpu":
                announce_cpu_time(method.eval(), data, runner.epochs)
        try:
            train, validation = runner.chunk(method, keep=cls.costly_choice)
            training.report_read([total_length(document.characters()) for document in train + validation])
            with (
                runner.vocabulary(method.encoder, method.tokenizer, train + validation),
                method.encoder.reusing_frozen_outputs(),
            ):
                method.start_head(runner, train)
                logits = method.learn(runner, train, validation)
        except torch.OutOfMemoryError as error:
            raise LongdocError("The GPU ran out of memory. Lower train.batch_tokens or method.max_tokens.") from error
        return Trained(model, logits.numpy(), data.validation)

    def start_head(self, training: StageRunner, train: list[Example]) -> None:
        """Fit the classification layer to the untrained encoder."""
        part = self.chunk_classifier()
        if sample := probe_sample(train, self.train_settings.probe_examples, training.epochs, training.settings.seed):
            load_layers(self, training.cached("probe", fingerprint(part, sample), lambda: probe_head(part, sample)))

    def on_train_start(self) -> None:
        """In a user's own Trainer, no recipe has fitted the classification layer."""
        super().on_train_start()
        if self.probes_on_start and not self.head.weight.any():
            loader: Any = self.trainer.train_dataloader
            wanted, epochs = self.train_settings.probe_examples, self.trainer.max_epochs
            if sample := probe_sample(loader.examples, wanted, epochs if epochs != -1 else None, loader.seed):
                load_layers(self, probe_head(self, sample))
                self.train()

    def save(self, folder: str | Path) -> None:
        """Write a model folder, which `Classifier.load` and the commands open. It predicts as `predict_step` does."""
        save_model(SavedModel(NeuralModel(self), Calibrator.identity(self.task)), expanded(folder))
