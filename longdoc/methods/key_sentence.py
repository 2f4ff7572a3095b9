"""Classify the sentences that best stand for the document, joined into one input (Al-Qurishi and Souissi 2022)."""

import copy
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt, model_validator

from longdoc.config.settings import FitSettings, Share
from longdoc.data.batching import Chunk
from longdoc.data.chunking import joined
from longdoc.data.corpus import Task
from longdoc.data.text import Span, sentence_starts
from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.methods import selection
from longdoc.methods.neural import EncoderMethod, InputSettings


class KeySentence(EncoderMethod):
    costly_choice = True

    class Settings(InputSettings):
        selection: Literal["mmr", "textrank", "random"]
        similarity: Literal["cosine", "angular"]
        mmr_lambda: Share
        min_sentence_tokens: PositiveInt
        max_sentence_tokens: PositiveInt
        opening: Share = 0.0

        @model_validator(mode="after")
        def _ordered(self) -> Self:
            if self.min_sentence_tokens > self.max_sentence_tokens:
                raise ValueError("method.min_sentence_tokens cannot exceed method.max_sentence_tokens")
            return self

    def __init__(self, settings: Any, task: Task, encoder: Encoder, tokenizer: Tokenizer) -> None:
        super().__init__(settings, task, encoder, tokenizer)
        # The untrained encoder is saved too, so that prediction chooses as training did.
        self.embedder = None
        if settings.selection != "random":
            self.embedder = Encoder(copy.deepcopy(encoder.model), pooling="mean").requires_grad_(False)

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        of_mmr = () if cls.settings_of(job).selection == "mmr" else ("method.similarity", "method.mmr_lambda")
        return (*super().unused_keys(job), *of_mmr)

    def choose(self, text: TokenizedText) -> list[Chunk]:
        if len(text) <= self.room:
            return [[(0, len(text))]]
        cuts = text.cuts(sentence_starts(text.text, self.task.language))
        longest = min(self.settings.max_sentence_tokens, self.room)
        sentences = joined(cuts, min(self.settings.min_sentence_tokens, longest), longest)
        opening = sum(start < self.settings.opening * self.room for start, _ in sentences)
        order = chain(range(opening), (index for index in self._order(text, sentences) if index >= opening))
        chosen = selection.fill(order, [end - start for start, end in sentences], self.room)
        return [[sentences[index] for index in chosen]]

    def _order(self, text: TokenizedText, sentences: list[Span]) -> Iterable[int]:
        if self.embedder is None:  # seeded by the text, so that a document always gets the same score
            return np.random.default_rng(zlib.crc32(text.ids.tobytes())).permutation(len(sentences)).tolist()
        # One document at a time: rounding that varied with its neighbours could tip a close choice.
        embedded = self.embedder([self.tokenizer.sequence(text, [sentence]) for sentence in sentences])
        vectors = torch.nn.functional.normalize(embedded.cpu().double()).numpy()
        if self.settings.selection == "textrank":
            return selection.by_textrank(vectors)
        return selection.by_marginal_relevance(vectors, self.settings.mmr_lambda, self.settings.similarity == "angular")

    @torch.no_grad()
    def choose_all(self, texts: Sequence[TokenizedText]) -> list[Sequence[Chunk]]:
        if self.embedder is not None:
            self.embedder.eval()
            if self._trainer:  # a Trainer sets its data up before it moves the model
                self.embedder.to(self.trainer.strategy.root_device)
        return super().choose_all(texts)

    def tokens_per_epoch(self, text: TokenizedText) -> float:
        embedded = len(text) if self.embedder and len(text) > self.room else 0
        return min(len(text), self.room) + embedded / 9  # once in three epochs, and with no backward pass
