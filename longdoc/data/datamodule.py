"""The one DataModule: a corpus, tokenised once, served as the chunks that a method asks for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule

from longdoc.data.batching import Batches, Chunk, Reading, Sampler
from longdoc.data.corpus import Corpus, label_matrix
from longdoc.data.text import first_words
from longdoc.data.tokens import Tokenizer, TokenStore


class DocumentDataModule(LightningDataModule):
    """Holds the training documents, then the validation ones. Test documents never pass through it."""

    def __init__(self, corpus: Corpus, max_words: int | None) -> None:
        super().__init__()
        documents = corpus.train + corpus.validation
        self.texts = [first_words(document.text, max_words) for document in documents]
        self.targets = label_matrix([document.labels or () for document in documents], corpus.task.classes)
        self.train = slice(len(corpus.train))
        self.validation = slice(len(corpus.train), None)

    def tokenize(self, tokenizer: Tokenizer) -> TokenStore:
        self.store = TokenStore(self.texts, tokenizer)
        return self.store

    def readings(self, chunks: Sequence[Sequence[Chunk]]) -> tuple[list[Reading], list[Reading]]:
        """The training and the validation readings, given each document's chunks."""
        readings = [
            Reading(*parts) for parts in zip(self.store.texts, chunks, self.targets.astype(np.float32), strict=True)
        ]
        return readings[self.train], readings[self.validation]

    def serve(self, examples: Sequence[Reading], batch_size: int, seed: int, sample: Sampler | None) -> None:
        """Set what the next `Trainer.fit` trains on."""
        self._served = examples, batch_size, seed, sample

    def train_dataloader(self) -> Batches:
        trainer = self.trainer
        assert trainer is not None
        return Batches(*self._served, lambda: trainer.current_epoch, trainer.global_rank, trainer.world_size)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # spans into the token store: the encoder moves each pack as it builds it
