"""Truncation by the tuned Hugging Face Trainer, as a method that is calibrated, tested and costed as ours are."""

import os
import random
import tempfile
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
import transformers
from contestants import sorted_rows, tuned_trainer

from longdoc.data.corpus import Task
from longdoc.encoder.hardware import default_device, native_precisions
from longdoc.models.base import Model, Scores, State
from longdoc.training.base import Method, Trained, Training
from longdoc.training.module import default_rate
from longdoc.training.stages import schedule

MAX_TOKENS = 512


class TunedTrainer(Method, Model):
    def __init__(self, task: Task, encoder: str) -> None:
        self.task, self.encoder_name = task, encoder
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
        kind = "multi_label_classification" if task.multilabel else "single_label_classification"
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(
            encoder, num_labels=len(task.classes), problem_type=kind, dtype=torch.float32
        )

    def state(self) -> State:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.model.state_dict().items()}
        return State({"encoder": self.encoder_name}, arrays=weights)

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        restored = cls(task, state.settings["encoder"])
        restored.model.load_state_dict({name: torch.from_numpy(array) for name, array in state.arrays.items()})
        return restored

    def run_on(self, device: str | None, precision: str | None, batch_tokens: int | None) -> None:
        self.model.to(device or default_device())

    @classmethod
    def learn_from(cls, settings: Any, training: Training) -> Trained:
        with training.not_charged():
            torch.manual_seed(training.settings.seed)
            model = cls(training.data.task, training.settings.encoder.name)
        return Trained(model, model.fit(training), training.data.validation)

    def fit(self, training: Training) -> np.ndarray:
        """With longdoc's epochs, batch size, rate and warm-up. It validates once, so that costs it next to nothing."""
        os.environ.pop("LOCAL_RANK", None)  # the Trainer would take it for a distributed launch
        job, data = training.settings, training.data
        training.report_read([self._characters_read(text) for text in data.texts])
        targets = data.targets[data.train]
        labels = (targets.astype(float) if self.task.multilabel else targets.argmax(1)).tolist()
        epochs, size = schedule(len(labels), 16, job.train.epochs, job.train)
        rows = sorted_rows(self.tokenizer, data.texts[data.train], labels, MAX_TOKENS)
        # Batches of like length, in random order. The short one comes last, so that the others stay whole.
        *batches, last = (rows[start : start + size] for start in range(0, len(rows), size))
        random.Random(job.seed).shuffle(batches)
        with tempfile.TemporaryDirectory() as scratch:
            trainer = tuned_trainer(
                *(self.model, self.tokenizer, native_precisions(default_device())[0], size),
                output_dir=scratch,
                num_train_epochs=epochs,
                learning_rate=job.train.lr or default_rate(self.model.config.hidden_size),
                warmup_steps=job.train.warmup,
                weight_decay=job.train.weight_decay,
                seed=job.seed,
            )
            trainer.train_dataset = [row for batch in (*batches, last) for row in batch]
            trainer.train()
        return self.score(data.texts[data.validation]).logits

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> Scores:
        self.model.eval()
        inputs = (self.tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt") for text in texts)
        logits = torch.cat([self.model(**one.to(self.model.device)).logits for one in inputs])
        return Scores(logits.float().cpu().numpy(), [[(0, self._characters_read(text))] for text in texts])

    def _characters_read(self, text: str) -> int:
        offsets = self.tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_offsets_mapping=True)
        return len(text) if len(offsets.input_ids) < MAX_TOKENS else offsets.offset_mapping[-2][1]
