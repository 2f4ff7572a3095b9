"""Label a large input on all cores. Counting words holds Python's lock, so this takes processes and not threads."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice

from longdoc.data.corpus import Document
from longdoc.errors import LongdocError
from longdoc.inference.classifier import batches
from longdoc.process import cores
from longdoc.results import Row

Predict = Callable[[Iterable[Document]], Iterator[tuple[Row, str]]]

_ALONE = 2  # batches; a small input starts no process, and the workers inherit what these have loaded
_MOST_WORKERS = 8  # one process reads and writes for all, and cannot feed more
_predict: Predict  # in a worker


def on_all_cores(predict: Predict, batch_size: int, documents: Iterable[Document]) -> Iterator[tuple[Row, str]]:
    """The same rows in the same order. Only for a model with no encoder, whose threads would not survive a fork."""
    count, coming = min(cores(), _MOST_WORKERS), batches(documents, batch_size)
    for batch in islice(coming, _ALONE if count > 1 and sys.platform == "linux" else None):
        yield from predict(batch)
    if not (first := next(coming, None)):
        return
    pending: deque[tuple[list[Document], Future[list[Row]]]] = deque()

    def oldest() -> Iterator[tuple[Row, str]]:
        batch, rows = pending.popleft()
        return zip(rows.result(), (document.text for document in batch), strict=True)

    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (predict,))
    try:
        for batch in chain([first], coming):
            pending.append((batch, pool.submit(_rows, batch)))
            if len(pending) > 2 * count:
                yield from oldest()
        while pending:
            yield from oldest()
    except BrokenProcessPool as error:
        raise LongdocError("A worker was killed, perhaps for want of memory. OMP_NUM_THREADS=1 starts none.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(predict: Predict) -> None:
    global _predict
    _predict = predict
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is for the parent
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _rows(batch: list[Document]) -> list[Row]:
    return [row for row, _ in _predict(batch)]
