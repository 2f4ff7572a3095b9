"""The one DataModule: it tokenises and chunks documents once, and serves them in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule

from longdoc.data.batching import Chunk, EvaluationBatches, Example, TrainingBatches
from longdoc.data.corpus import Task
from longdoc.data.inputs import Labels, texts_in
from longdoc.data.token_store import stored_tokens
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.errors import LongdocError

Labelled = tuple[Any, Any]  # texts, and their labels


@dataclass(frozen=True)
class Chunker:
    """What a DataModule needs to know of a method."""

    task: Task
    tokenizer: Tokenizer
    choose: Callable[[Sequence[TokenizedText]], list[Sequence[Chunk]]]  # the chunks of each document
    training_examples: Callable[[Sequence[Example]], list[Example]]  # of whole documents
    batch_size: int


class DocumentDataModule(LightningDataModule):
    """`train`, `validation` and `test` are each a pair of texts and labels. `predict` is texts alone."""

    def __init__(
        self,
        chunker: Chunker,
        train: Labelled | None = None,
        validation: Labelled | None = None,
        test: Labelled | None = None,
        predict: Any = None,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.chunker, self.batch_size, self.seed = chunker, batch_size or chunker.batch_size, seed
        labelled = {"train": train, "validation": validation, "test": test}
        self._waiting = {split: self._checked(split, pair) for split, pair in labelled.items() if pair is not None}
        if predict is not None:
            texts = texts_in(predict)
            self._waiting["predict"] = texts, [None] * len(texts)
        self.documents: dict[str, list[Example]] = {}  # by split, each with its chunks; `setup` fills it

    def _checked(self, split: str, pair: Labelled) -> tuple[list[str], Any]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise LongdocError(f"{split} must be a pair: (texts, labels).")
        task, texts = self.chunker.task, texts_in(pair[0])
        targets = Labels.of(pair[1], task.classes).targets
        if len(targets) != len(texts):
            raise LongdocError(f"{split} has {len(texts)} texts and {len(targets)} labels.")
        if not task.multilabel and (targets.sum(1) != 1).any():
            raise LongdocError(f"A document of {split} has no label or several. For that, set multilabel=True.")
        return texts, targets.astype(np.float32)

    def setup(self, stage: str | None = None) -> None:
        needed = {"fit": ["train", "validation"], "validate": ["validation"], "predict": ["predict", "test"]}
        for split in needed.get(stage, [stage]) if stage else list(self._waiting):
            if split in self._waiting:
                texts, targets = self._waiting.pop(split)
                tokens = stored_tokens(texts, self.chunker.tokenizer)
                self.documents[split] = list(map(Example, tokens, self.chunker.choose(tokens), targets, strict=True))

    def train_dataloader(self) -> TrainingBatches:
        examples, trainer = self.chunker.training_examples(self._split("train")), self.trainer
        return TrainingBatches(
            examples, self.batch_size, self.seed, lambda: trainer.current_epoch if trainer else 0, *self._process()
        )

    def val_dataloader(self) -> EvaluationBatches:
        return EvaluationBatches(self.documents.get("validation", []), *self._process())

    def test_dataloader(self) -> EvaluationBatches:
        return EvaluationBatches(self._split("test"), *self._process())

    def predict_dataloader(self) -> EvaluationBatches:
        """The test documents, if none were given to predict. Each process gets its own share."""
        return EvaluationBatches(self._split("predict" if "predict" in self.documents else "test"), *self._process())

    def _split(self, split: str) -> list[Example]:
        if split not in self.documents:
            raise LongdocError(f"The DataModule has no {split} documents. Pass them as {split}=, and call setup().")
        return self.documents[split]

    def _process(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
