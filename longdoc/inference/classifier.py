"""A saved model at work. Runs score their test documents through this too, so the two cannot differ."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from longdoc.data.chunking import total_length
from longdoc.data.corpus import Document
from longdoc.data.inputs import is_blank, text_of, texts_in
from longdoc.data.words import WORDS
from longdoc.errors import LongdocError
from longdoc.inference.acceptance import Acceptance
from longdoc.inference.evidence import passages
from longdoc.inference.model_folder import SavedModel, load_model
from longdoc.models.calibration import confidence
from longdoc.models.lexicon import Lexicon
from longdoc.process import seldom_collecting
from longdoc.results import Row
from longdoc.results.review import HeldOut
from longdoc.storage import expanded

logger = logging.getLogger(__name__)

_BATCH_CHARACTERS = 1_000_000
_PRECISIONS = ("32", "bf16", "16", "int8")
NO_TEXT = "The document is empty."


class Classifier:
    def __init__(self, saved: SavedModel, run: Path | None = None) -> None:
        self.saved, self.task, self.columns = saved, saved.model.task, saved.columns
        self.classes, self._run = self.task.classes, run
        self._acceptances: dict[float, Acceptance] = {}

    @classmethod
    def load(
        cls,
        run: str | Path,
        *,
        device: Any = None,
        precision: str | None = None,
        threshold: float | None = None,
        batch_tokens: int | None = None,
    ) -> Self:
        """Load a run folder or its model folder, with no network.

        The default device is a GPU if there is one. The default precision ("32", "bf16" or "16") is the run's where
        the device has it, else "32". "int8" is quicker on a CPU, and less exact. `threshold` replaces the saved ones of
        a multi-label model.
        """
        if precision is not None and str(precision) not in _PRECISIONS:
            raise LongdocError(f"The precision {precision} cannot work: choose from {', '.join(_PRECISIONS)}.")
        with seldom_collecting():  # a model with an encoder imports torch
            saved = load_model(expanded(run))
        saved.model.run_on(device and str(device), precision and str(precision), batch_tokens)
        if threshold is not None:
            if not saved.model.task.multilabel or not 0 < threshold < 1:
                raise LongdocError("A threshold is a number between 0 and 1, and is for multi-label models.")
            thresholds = [threshold] * len(saved.model.task.classes)
            calibrator = saved.calibrator.model_copy(update={"thresholds": thresholds})
            saved = replace(saved, calibrator=calibrator, track_record=None)  # that was of other decisions
        return cls(saved, expanded(run).absolute())

    def acceptance(self, accuracy: float) -> Acceptance:
        """The rule by which rows are accepted at this accuracy, and the share that it expects to accept."""
        if not isinstance(accuracy, float | np.floating) or not 0 < accuracy < 1:
            raise LongdocError(f"An accuracy of {accuracy!r} cannot work: give a fraction below 1, such as 0.98.")
        if not self.saved.familiarity:
            raise LongdocError(
                "This model cannot accept rows: it was saved by version 0.2, which kept no held-out scores. "
                "Train it again."
            )
        if not self.saved.track_record:
            raise LongdocError(
                "An accuracy can be promised only with the thresholds that the model was saved with. "
                "Leave out the threshold, or train with train.threshold."
            )
        if accuracy not in self._acceptances:
            rule = self._acceptances[accuracy] = self.saved.track_record.acceptance(accuracy)
            logger.log(logging.INFO if rule.share else logging.WARNING, "%s", rule)
        return self._acceptances[accuracy]

    def predict(
        self, texts: Iterable[str], evidence: int = 0, batch_size: int = 64, accuracy: float | None = None
    ) -> list[Row]:
        """One row for each text of a list or a Series, or each row of a data frame, with its position as its id.

        `evidence` is a number of passages for each predicted label. With `accuracy`, each row says whether it is
        `accepted`, so that at least that share of the accepted rows is right.
        """
        return [row for row, _ in self.stream(self._numbered(texts), evidence, batch_size, accuracy)]

    def suggest(self, texts: Iterable[str], count: int = 50) -> list[Row]:
        """The rows of the `count` texts that are most worth labelling, the most useful first."""
        from longdoc.inference.suggestions import worth_labelling  # it imports scikit-learn, which is slow to load

        return [row for row, _ in worth_labelling(self.stream(self._numbered(texts)), self.saved, count)]

    def review(self) -> list[Row]:
        """The run's own documents for which the model prefers another label, the most doubtful first."""
        return self.held_out.doubtful()

    @cached_property
    def held_out(self) -> HeldOut:
        if self._run is None:
            raise LongdocError("Only a run folder has held-out scores. Train with `longdoc train`, and load that run.")
        return HeldOut.of_run(self._run, self.task, self.saved.calibrator)

    def _numbered(self, texts: Iterable[str]) -> Iterator[Document]:
        given = texts_in(texts, self.columns.get("text", "text"))
        return (Document(str(position), text) for position, text in enumerate(given))

    def stream(
        self, documents: Iterable[Document], evidence: int = 0, batch_size: int = 64, accuracy: float | None = None
    ) -> Iterator[tuple[Row, str]]:
        """Each document's row and text. At most `batch_size` documents are held at a time."""
        if evidence < 0 or batch_size < 1:
            raise LongdocError("evidence cannot be negative, and batch_size must be at least 1.")
        rule = None if accuracy is None else self.acceptance(accuracy)
        return (pair for batch in batches(documents, batch_size) for pair in self._rows(batch, evidence, rule))

    def evidence(self, text: str, labels: Sequence[str], count: int = 1) -> list[Row]:
        """The `count` passages of a text that speak most for each of these labels, predicted or not."""
        if unknown := [label for label in labels if label not in self.classes]:
            raise LongdocError(f"The model has no label {unknown[0]!r}.")
        if is_blank(text := text_of(text, "The text")):
            return []
        (read,) = self.saved.model.score([self.saved.word_rules.first(text, self.saved.max_words)]).read
        return passages(self.saved, self.lexicon, text, read, list(map(self.classes.index, labels)), count)

    def _rows(self, documents: list[Document], evidence: int, rule: Acceptance | None) -> Iterator[tuple[Row, str]]:
        problems = [document.problem or (NO_TEXT if is_blank(document.text) else None) for document in documents]
        texts = [document.text for document, problem in zip(documents, problems, strict=True) if not problem]
        predictions = self._predictions(texts, evidence, rule)
        for document, problem in zip(documents, problems, strict=True):
            row: Row = {"id": document.id}
            if document.labels is not None:
                row["label"] = self._cell(document.labels)
            if problem:
                row |= {"prediction": None, "problem": problem} | ({"accepted": False} if rule else {})
            yield row if problem else row | next(predictions), document.text

    def _predictions(self, texts: list[str], evidence: int, rule: Acceptance | None) -> Iterator[Row]:
        saved = self.saved
        within_reach = [saved.word_rules.first(text, saved.max_words) for text in texts]
        logits, read = saved.model.score(within_reach)
        table = saved.calibrator.probabilities(logits)
        predicted, remarks = saved.calibrator.labels(table), {}
        if saved.familiarity:
            remarks["unfamiliar"] = saved.familiarity.unfamiliar(within_reach, logits, saved.word_rules)
        if rule:
            sure = confidence(table, predicted, self.task.multilabel) >= rule.cutoff
            remarks["accepted"] = sure & ~remarks["unfamiliar"]
        for index, (text, probabilities, spans) in enumerate(zip(texts, table, read, strict=True)):
            columns = np.flatnonzero(predicted[index]).tolist()
            row: Row = {
                "prediction": self._cell([self.classes[column] for column in columns]),
                "probabilities": dict(zip(self.classes, probabilities.tolist(), strict=True)),
                "words": WORDS.count(text),
                "read": total_length(spans) / len(text),
            } | {name: bool(flags[index]) for name, flags in remarks.items()}
            if evidence:
                columns.sort(key=lambda column: -probabilities[column])
                row["evidence"] = passages(saved, self.lexicon, text, spans, columns, evidence)
            yield row

    def _cell(self, labels: Sequence[str]) -> str | list[str]:
        return list(labels) if self.task.multilabel else labels[0]

    @cached_property
    def lexicon(self) -> Lexicon | None:
        return self.saved.model.lexicon()


def batches(documents: Iterable[Document], size: int) -> Iterator[list[Document]]:
    batch, characters = [], 0
    for document in documents:
        batch.append(replace(document, text=text_of(document.text, f"Document {document.id}")))
        characters += len(batch[-1].text)
        if len(batch) == size or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch
