"""Rows are noted as they are made, so that a killed prediction goes on where it stopped."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, tee
from pathlib import Path

from filelock import FileLock, Timeout

from longdoc.data.corpus import Document
from longdoc.errors import LongdocError
from longdoc.results import Row
from longdoc.storage import digest

logger = logging.getLogger(__name__)

Rows = Iterator[tuple[Row, str]]


@contextmanager
def unfinished(output: Path) -> Iterator[Path]:
    """A hidden folder beside `output` for all work in progress. It outlasts only a process that is stopped."""
    folder = output.with_name(f".unfinished-{digest(output.name)}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # evidence quotes the documents
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise LongdocError(f"Another command is writing {output}.") from None
    except OSError as error:
        raise LongdocError(f"{output} was not written: {error}.") from error
    with lock:
        for draft in folder.glob(".partial-*"):
            shutil.rmtree(draft)
        try:
            yield folder
        except Exception:  # not Ctrl-C or SIGTERM
            if not (folder / "resumed").exists():  # a mistyped repeat must not cost the earlier rows
                shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder)


def resumed(
    documents: Iterable[Document], predict: Callable[[Iterable[Document]], Rows], folder: Path, key: str
) -> Rows:
    """`predict(documents)`, whose rows come from the journal for as long as the documents are those that it noted.

    `key` stands for the model and all options that change a row.
    """
    path, documents, count = folder / f"{key}.jsonl", iter(documents), 0
    if any(folder.glob("*.jsonl")):
        (folder / "resumed").touch()
    path.touch()
    with path.open("r+b") as journal:
        for document in documents:
            start, line, mark = journal.tell(), journal.readline(), _mark(document)
            if not (line.startswith(mark) and line.endswith(b"}\n")):
                journal.seek(start)
                journal.truncate()
                documents = chain([document], documents)
                break
            count += 1
            yield json.loads(line[len(mark) :]), document.text
        if count:
            logger.info("Resumed: the first %s rows are from the command that was stopped.", f"{count:,}")
        ahead, behind = tee(documents)
        for (row, text), document in zip(predict(ahead), behind, strict=True):
            journal.write(_mark(document) + json.dumps(row).encode() + b"\n")
            journal.flush()
            yield row, text


def _mark(document: Document) -> bytes:
    facts = json.dumps([document.id, document.labels, document.problem]) + document.text
    return hashlib.sha256(facts.encode(errors="surrogatepass")).hexdigest()[:32].encode()
