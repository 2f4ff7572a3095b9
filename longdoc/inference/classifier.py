"""A saved model at work. Runs score their test documents through this too, so the two cannot differ."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from longdoc.data.chunking import total_length
from longdoc.data.corpus import Document
from longdoc.data.text import Span, checked_text, first_words, word_starts
from longdoc.encoder import int8
from longdoc.encoder.hardware import DTYPES, default_device, native_precisions
from longdoc.errors import LongdocError
from longdoc.inference.evidence import Passages
from longdoc.inference.model_folder import SavedModel, load_model
from longdoc.results import Row

_BATCH_CHARACTERS = 1_000_000


class Classifier:
    def __init__(self, model: SavedModel) -> None:
        self.model = model
        self.task = model.method.task
        self.classes = self.task.classes

    @classmethod
    def load(
        cls,
        run: str | Path,
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
        threshold: float | None = None,
        batch_tokens: int | None = None,
    ) -> Self:
        """Load a run folder or its model folder, with no network.

        The default device is a GPU if there is one. The default precision ("32", "bf16" or "16") is the run's where
        the device has it, else "32". "int8" is quicker on a CPU, and less exact. `threshold` replaces the saved ones of
        a multi-label model.
        """
        model, device = load_model(Path(run).expanduser()), _checked_device(device)
        if precision is None:
            precision = model.precision if model.precision in native_precisions(device) else "32"
        choices = [*DTYPES, *["int8"] * int8.available(device)]
        if str(precision) not in choices:
            raise LongdocError(
                f"The precision {precision} cannot work on {device}: choose one of {', '.join(choices)}."
            )
        model.method.run_on(device, str(precision), batch_tokens)
        if threshold is not None:
            if not model.method.task.multilabel or not 0 < threshold < 1:
                raise LongdocError("A threshold is a number between 0 and 1, and is for multi-label models.")
            thresholds = [threshold] * len(model.method.task.classes)
            model = replace(model, decision=model.decision.model_copy(update={"thresholds": thresholds}))
        return cls(model)

    def predict(self, texts: Iterable[str], evidence: int = 0, batch_size: int = 64) -> list[Row]:
        """One row for each text, in order, with its position as its id."""
        if isinstance(texts, str):
            raise LongdocError("predict takes a list of texts. For one text, call predict([text]).")
        documents = (Document(str(position), text) for position, text in enumerate(texts))
        return [row for row, _ in self.stream(documents, evidence, batch_size)]

    def stream(
        self, documents: Iterable[Document], evidence: int = 0, batch_size: int = 64
    ) -> Iterator[tuple[Row, str]]:
        """Each document's row and text. At most `batch_size` documents are held at a time."""
        if evidence < 0 or batch_size < 1:
            raise LongdocError("evidence cannot be negative, and batch_size must be at least 1.")
        batch, characters = [], 0
        for document in documents:
            if not isinstance(document.text, str):
                raise LongdocError(f"Document {document.id} is a {type(document.text).__name__}, not a text.")
            batch.append(replace(document, text=checked_text(document.text, f"Document {document.id}")))
            characters += len(document.text)
            if len(batch) == batch_size or characters >= _BATCH_CHARACTERS:
                yield from self._rows(batch, evidence)
                batch, characters = [], 0
        yield from self._rows(batch, evidence) if batch else ()

    @torch.inference_mode()
    def _score(self, texts: Sequence[str]) -> tuple[np.ndarray, list[list[Span]]]:
        logits, read = self.model.method.score(texts)
        return logits.cpu().numpy(), read

    def _rows(self, documents: list[Document], evidence: int) -> Iterator[tuple[Row, str]]:
        decision = self.model.decision
        logits, read = self._score([first_words(document.text, self.model.max_words) for document in documents])
        table = decision.probabilities(logits)
        for document, probabilities, marks, spans in zip(documents, table, decision.labels(table), read, strict=True):
            columns = sorted(np.flatnonzero(marks).tolist(), key=lambda column: -probabilities[column])
            row: Row = {"id": document.id}
            if document.labels is not None:
                row["label"] = self._cell(document.labels)
            row["prediction"] = self._cell([self.classes[column] for column in sorted(columns)])
            row["probabilities"] = dict(zip(self.classes, probabilities.tolist(), strict=True))
            row["words"] = len(word_starts(document.text))
            row["read"] = total_length(spans) / len(document.text) if document.text else 1.0
            if evidence:
                row["evidence"] = self._evidence(document.text, spans, columns, evidence)
            yield row, document.text

    def _cell(self, labels: Sequence[str]) -> str | list[str]:
        return list(labels) if self.task.multilabel else labels[0]

    def _evidence(self, text: str, read: list[Span], columns: list[int], count: int) -> list[Row]:
        passages = Passages(text, read, self.task.language)
        if not passages.sentences or not columns:
            return []
        odds = self.model.decision.log_odds(self._score([text[start:end] for start, end in passages.sentences])[0])
        return passages.strongest({self.classes[column]: odds[:, column] for column in columns}, count)


def _checked_device(name: str | torch.device | None) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    choices = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if name is not None and str(name) not in choices:
        raise LongdocError(f"The device {name} is not here. Choose from {', '.join(choices)}.")
    return default_device() if name is None else torch.device(name)
