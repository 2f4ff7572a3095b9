"""The base of the methods whose chunks can be pooled by learned attention, with `pooling: attention`."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from longdoc.config.settings import FitSettings
from longdoc.data.batching import Example
from longdoc.data.tokens import TokenizedText
from longdoc.methods.neural import EncoderMethod
from longdoc.training import attention
from longdoc.training.keys import fingerprint
from longdoc.training.probe import load_layers
from longdoc.training.stages import Stage, StageRunner

EXPLORING = 0.3  # the share of training that ignores attention, so that no chunk is left out for good


class AttendingMethod(EncoderMethod):
    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        of_probe = ("train.probe_examples",) if job.method.get("pooling") == "attention" else ()
        return *super().unused_keys(job), *of_probe

    def start_head(self, training: StageRunner, train: list[Example]) -> None:
        """With attention, `fit_frozen` does this."""
        if not self.attention:
            super().start_head(training, train)

    def fit_frozen(
        self, training: StageRunner, train: list[Example], validation: list[Example], name: str = "frozen"
    ) -> tuple[list[np.ndarray], Tensor]:
        """Fit a first classifier. Returns each training document's attention, and the validation logits.

        This comes before fine-tuning, after which every training chunk would seem to tell its document's label.
        Runs share the result under its `name`, so a subclass that changes `first_layers` gives a name of its own.
        """
        part = self.chunk_classifier("attention")

        def work() -> dict[str, Any]:
            encoded, checks = training.with_vectors(part, train), training.with_vectors(part, validation)
            return {
                "layers": self.first_layers(training, encoded, checks),
                "weights": [one.tolist() for one in attention.chunk_weights(part, encoded)],
                "validation_logits": training.logits(part, checks).tolist(),
            }

        found = training.cached(name, fingerprint(part, train, validation), work)
        load_layers(self, found["layers"])
        return [np.array(one, dtype=np.float32) for one in found["weights"]], torch.tensor(found["validation_logits"])

    def first_layers(self, training: StageRunner, train: list[Example], validation: list[Example]) -> attention.Layers:
        """Fit to the documents' vectors, and load the mean or attention, whichever is better on validation."""
        candidates = attention.fit_even(self, train), attention.fit_attention(self, train, with_head=True)
        return attention.load_best(self, candidates, validation)

    def weighted(self, training: StageRunner, train: list[Example], validation: list[Example]) -> list[Example]:
        """The documents for a stage in which each chunk learns alone, with its loss weighted by its attention."""
        if not self.attention:
            return train
        weights, _ = self.fit_frozen(training, train, validation)
        self.attention.content.weight.data.zero_()  # it is for the vectors of the encoder as it was
        return [
            replace(one, weights=(1 - EXPLORING) * len(own) * own + EXPLORING)
            for one, own in zip(train, weights, strict=True)
        ]

    def refit_attention(
        self, training: StageRunner, train: list[Example], validation: list[Example]
    ) -> tuple[list[Example], list[Example]]:
        """After such a stage: the mean, attention by place alone, or by content too.

        Returns the documents with their vectors. Without attention there is nothing to fit, and nothing is encoded.
        """
        if not self.attention:
            return train, validation
        train, validation = training.with_vectors(self, train), training.with_vectors(self, validation)
        by_place = {f"attention.{name}": one.tolist() for name, one in self.attention.named_parameters()}
        candidates = attention.even_attention(self), by_place, attention.fit_attention(self, train, with_head=False)
        attention.load_best(self, candidates, validation)
        return train, validation

    def train_chunks(self, training: StageRunner, name: str, train: list[Example], validation: list[Example]) -> Tensor:
        """One stage in which each chunk learns alone. `refit_attention` must follow."""
        weighted, part = self.weighted(training, train, validation), self.chunk_classifier(self.pooling)
        part.batch_size = self.batch_size
        return training.run(Stage(name, part, weighted, validation, shared=True))

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        # Attention takes two forward passes in three epochs, and one costs a third of a training pass.
        return super().tokens_per_epoch(text) * (11 / 9 if self.attention else 1)
