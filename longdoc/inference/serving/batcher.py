"""Requests that arrive while the model is at work go through it together. None waits for company."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import SimpleQueue
from typing import Any

from longdoc.inference.classifier import Classifier
from longdoc.results import Row


@dataclass(frozen=True)
class _Request:
    texts: list[str]
    options: dict[str, Any]
    rows: Future[list[Row]] = field(default_factory=Future)


class Batcher:
    def __init__(self, classifier: Classifier, batch_size: int) -> None:
        self._classifier, self._batch_size = classifier, batch_size
        self._waiting: SimpleQueue[_Request] = SimpleQueue()
        self._worker = ThreadPoolExecutor(1)

    async def predict(self, texts: list[str], **options: Any) -> list[Row]:
        """What `Classifier.predict` gives."""
        self._waiting.put(request := _Request(texts, options))
        self._worker.submit(self._take_waiting)
        return await asyncio.wrap_future(request.rows)

    async def in_turn(self, work: Callable[[], list[Row]]) -> list[Row]:
        """Other work with the model, which takes one thread at a time."""
        return await asyncio.wrap_future(self._worker.submit(work))

    def _take_waiting(self) -> None:
        batches: dict[tuple, list[_Request]] = {}
        for request in [self._waiting.get() for _ in range(self._waiting.qsize())]:
            if request.rows.set_running_or_notify_cancel():
                batches.setdefault(tuple(request.options.items()), []).append(request)
        for batch in batches.values():
            if len(batch) > 1:
                with suppress(Exception):  # each is then tried alone, so that one bad request fails no other
                    self._answer(batch)
            for request in batch:
                try:
                    if not request.rows.done():
                        self._answer([request])
                except Exception as error:
                    request.rows.set_exception(error)

    def _answer(self, batch: list[_Request]) -> None:
        texts = [text for request in batch for text in request.texts]
        rows = iter(self._classifier.predict(texts, batch_size=self._batch_size, **batch[0].options))
        for request in batch:
            own = enumerate(islice(rows, len(request.texts)))
            request.rows.set_result([row | {"id": str(position)} for position, row in own])
