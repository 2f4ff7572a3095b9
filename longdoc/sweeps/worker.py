"""One process of a job. It reads its order as a line of JSON, and lives only while that pipe stays open."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from longdoc.config.settings import Job
from longdoc.errors import LongdocError
from longdoc.process import as_command
from longdoc.progress import show_notices


def _end_with_launcher() -> None:
    """The pipe closes however the launcher ends, even by kill -9."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(2)  # a process that waits inside a collective never gets to its handler
    os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def _together(job: Job, meeting_point: str) -> Iterator[None]:
    """Join the job's other processes."""
    import torch

    from longdoc.training import ranks
    from longdoc.training.placement import Placement

    device = Placement.of(job).device
    if device.type == "cuda":
        torch.cuda.set_device(device)
    ranks.join(device, meeting_point)
    yield
    ranks.leave()  # not after an error, when it would wait for the others


def main() -> None:
    started = time.perf_counter()
    order = json.loads(sys.stdin.readline() or sys.exit(1))
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    sys.path += order["import_path"]

    from longdoc.sweeps.job import corpus_of, run_job

    job = Job.checked(order["job"])
    corpus = corpus_of(job)
    if corpus.fingerprints != order["fingerprints"]:
        raise LongdocError("The data has changed since this job was planned. Run the command again.")
    with _together(job, order["meeting_point"]) if order["meeting_point"] else nullcontext():
        show_notices()  # only now, because the launcher has already shown those about the data
        run_job(job, corpus, order["shared_stages"] and Path(order["shared_stages"]), started)


if __name__ == "__main__":
    with as_command():
        main()
