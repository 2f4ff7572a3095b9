"""Models of `auto` as they are deployed: from a cold start, beside scikit-learn and OpenVINO, and behind the server."""

import http.client
import json
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import runtimes
from common import Figures, shuffled, timed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from longdoc import Classifier

LONGDOC = [sys.executable, "-m", "longdoc"]
ARTICLES, CLIENTS, SOAK_SECONDS = 2000, 8, 300
# The encoder is kept even where it earns too little, since its cost is what is measured. The gate is auto's own.
_TRAIN = """import sys
from longdoc import cli
from longdoc.auto import frozen_tier
frozen_tier.WORTHWHILE = -1
cli.main(["run", *sys.argv[1:]])"""


def model(dataset: str, tier: str, options: Namespace, scratch: Path) -> Path:
    run = (options.keep or scratch) / f"{dataset}-{tier}"
    if not (run / "result.json").exists():
        settings = [f"dataset={dataset}", "scale=small", "scale.max_words=null", f"method.tier={tier}"]
        subprocess.run([sys.executable, "-c", _TRAIN, *settings, "wandb.mode=disabled", f"output={run}"], check=True)
    return run


def articles(options: Namespace, dataset: str = "arabic_news") -> list[str]:
    return [document.text for document in shuffled(dataset, options.seed)[:ARTICLES]]


def table_of(texts: list[str], scratch: Path) -> Path:
    (path := scratch / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def command(run: Path, table: Path, *more: str) -> tuple[float, float]:
    """Seconds to the first row, and to the end."""
    started, words = time.perf_counter(), [*LONGDOC, "predict", run, table, *more]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        first = time.perf_counter() - started
        process.stdout.read()
    assert process.returncode == 0
    return first, time.perf_counter() - started


def unsure(run: Path, texts: list[str]) -> np.ndarray:
    cascade = Classifier.load(run).saved.model
    return cascade.gate.unsure(cascade.first.score(texts).logits, cascade.task.multilabel)


def first_row(options: Namespace, scratch: Path) -> Figures:
    """Of one document, which for a model with an encoder is one that reaches it."""
    figures = {}
    for dataset, tier in (("arabic_news", "sparse"), ("newsgroups", "frozen"), ("arabic_news", "frozen")):
        run, texts = model(dataset, tier, options, scratch), articles(options, dataset)[:200]
        table = table_of([texts[np.flatnonzero(unsure(run, texts))[0] if tier == "frozen" else 0]], scratch)
        figures[f"{tier}, {dataset}"] = f"{statistics.median(command(run, table)[0] for _ in range(3)):.2f} s"
    return figures


def sparse(options: Namespace, scratch: Path) -> Figures:
    run, texts = model("arabic_news", "sparse", options, scratch), articles(options)
    views = {expert.view for expert in Classifier.load(run).saved.model.experts.values()}
    kinds = [{"ngram_range": (1, 3 if "presence" in views else 2)}]
    kinds += [{"analyzer": "char_wb", "ngram_range": (3, 5)}] * bool(views & {"characters", "terms"})
    pipeline = make_pipeline(make_union(*(TfidfVectorizer(min_df=2, **kind) for kind in kinds)), LinearSVC())
    train = shuffled("arabic_news", 0)[:450]
    pipeline.fit([one.text for one in train], [one.labels[0] for one in train])
    theirs, ours = timed(lambda: pipeline.predict(texts))[0], timed(lambda: Classifier.load(run).predict(texts))[0]
    cold = command(run, table_of(texts, scratch))[1]
    return {
        "scikit-learn, already loaded": f"{theirs:.2f} s with {kinds}",
        "Python": f"{ours:.2f} s: {theirs / ours:.1f}x",
        "longdoc predict, from a cold start": f"{cold:.2f} s: {theirs / cold:.1f}x",
    }


def cascade(options: Namespace, scratch: Path) -> Figures:
    """OpenVINO is spared its start, and reads chunks of 128 tokens, on which it is quickest."""
    run, texts, encoder = model("arabic_news", "frozen", options, scratch), articles(options), "multilingual_minilm"
    peer = runtimes.peer(runtimes.peer_graph(encoder, "arabic_news", True, options.keep or scratch), "int8")
    runtimes.tokenizer_of(encoder)
    theirs = timed(lambda: peer(runtimes.chunks_of(texts, encoder, 128), 4))[0]
    chunks = Classifier.load(run).saved.model.second.most_chunks
    figures = {"sent to the encoder": f"{unsure(run, texts).mean():.0%}, {chunks} chunks each"}
    figures["OpenVINO's int8 on all the text"] = f"{theirs:.1f} s"
    for more in ([], ["--precision=int8"]):
        ours = command(run, table_of(texts, scratch), *more)[1]
        figures[" ".join(["longdoc predict", *more])] = f"{ours:.1f} s: {theirs / ours:.1f}x"
    return figures


@contextmanager
def server(run: Path) -> Iterator[tuple[int, psutil.Process]]:
    with subprocess.Popen([*LONGDOC, "serve", run, "--port=0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stderr.readline().rpartition(":")[2]), psutil.Process(process.pid)
        finally:
            process.terminate()


def through(port: int, texts: list[str], each: int) -> list[dict]:
    """The rows, from clients that each send `each` texts in a request and wait for its answer."""
    bodies = [
        json.dumps({"texts": texts[at : at + each]}, ensure_ascii=False).encode() for at in range(0, len(texts), each)
    ]
    numbers, answers = count(), {}

    def client(_: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while (number := next(numbers)) < len(bodies):
            connection.request("POST", "/predict", bodies[number], {"Content-Type": "application/json"})
            answers[number] = connection.getresponse().read()

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(client, range(CLIENTS)))
    return [row for number in range(len(bodies)) for row in json.loads(answers[number])["rows"]]


def serving(options: Namespace, scratch: Path) -> Figures:
    """The clients share the machine with the server."""
    figures = {}
    for dataset, tier in (("arabic_news", "sparse"), ("newsgroups", "frozen")):
        run, texts = model(dataset, tier, options, scratch), articles(options, dataset)
        first, whole = command(run, table_of(texts, scratch))
        figures[f"{tier}, predict"] = (
            f"{len(texts) / whole:,.0f} a second; {len(texts) / (whole - first):,.0f} once started"
        )
        for each in (1, 8):
            with server(run) as (port, _):
                seconds = timed(lambda: through(port, texts, each))[0]  # noqa: B023
            figures[f"{tier}, serve, {each} in a request"] = (
                f"{len(texts) / seconds:,.0f} a second: {whole / seconds:.2f}x; {(whole - first) / seconds:.2f}x"
            )
    return figures


def soak(options: Namespace, scratch: Path) -> Figures:
    run, texts = model("newsgroups", "frozen", options, scratch), articles(options, "newsgroups")
    expected, wrong, gap, megabytes = Classifier.load(run).predict(texts), 0, 0.0, []
    with server(run) as (port, process):
        end = time.perf_counter() + SOAK_SECONDS
        while time.perf_counter() < end:
            order = np.random.default_rng(len(megabytes)).permutation(len(texts)).tolist()
            for number, row in zip(order, through(port, [texts[number] for number in order], 1), strict=True):
                wrong += any(row.get(key) != expected[number].get(key) for key in ("prediction", "words"))
                shares = expected[number].get("probabilities", {})
                gap = max([gap, *(abs(row["probabilities"][label] - share) for label, share in shares.items())])
            megabytes.append(process.memory_info().rss >> 20)
    return {
        "requests, and wrong rows": f"{len(megabytes) * len(texts):,}, {wrong}",
        "largest difference in a probability": f"{gap:.1e}",
        "MB after each pass": megabytes,
    }


CELLS = {
    "runtime": runtimes.race,
    "first_row": first_row,
    "sparse": sparse,
    "cascade": cascade,
    "serve": serving,
    "soak": soak,
}
