"""Each method as users call it, from a cold start with an empty cache: `longdoc run`, `longdoc predict` and Python."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from common import Figures, shuffled

from longdoc.data.words import WORDS

# A process's own peak. Its resource usage would start from that of the process that started it.
_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
COMMAND = "import sys; from longdoc.cli import main; main(sys.argv[1:])"
PYTHON = """import json, sys, time
from longdoc import Classifier
classifier, texts = Classifier.load(sys.argv[1]), [json.loads(line)["text"] for line in open(sys.argv[2])]
started = time.perf_counter()
classifier.predict(texts)
print(time.perf_counter() - started)"""


@dataclass(frozen=True)
class Setting:
    method: str
    dataset: str
    encoder: str
    documents: int  # to train on, and to predict
    words: int | None = None  # the most of each
    one_document: bool = False  # those to predict are joined, and it is also trained on


SETTINGS = {
    "linear_cases": Setting("linear", "ecthr", "minilm", 200),
    "linear_cases_x10": Setting("linear", "ecthr", "minilm", 2000),
    "truncation_posts": Setting("truncation", "newsgroups", "minilm", 24, 200),
    "truncation_posts_x10": Setting("truncation", "newsgroups", "minilm", 240, 200),
    "hybrid_huge": Setting("hybrid", "ecthr", "minilm", 8, 600, one_document=True),
    "hybrid_huge_x10": Setting("hybrid", "ecthr", "minilm", 80, 600, one_document=True),
    "hybrid_base": Setting("hybrid", "newsgroups", "bert", 10, 200),
    "sentence_aggregation_arabic": Setting("sentence_aggregation", "arabic_news", "multilingual_minilm", 10, 500),
    "key_sentence_cases": Setting("key_sentence", "ecthr", "minilm", 10, 3000),
    "longformer_cases": Setting("longformer", "ecthr", "minilm", 8, 3000),
    "robert_arabic": Setting("robert", "arabic_news", "multilingual_minilm", 10, 500),
    "tobert_posts": Setting("tobert", "newsgroups", "minilm", 24, 1000),
    "fusion_cases": Setting("fusion", "ecthr", "minilm", 10, 3000),
}


def cold(code: str, *arguments: object, cache: Path) -> tuple[float, int, list[str]]:
    """A new process's seconds and peak megabytes, and the lines that it printed."""
    words = [sys.executable, "-c", f"{_PEAK}\n{code}", *map(str, arguments)]
    started = time.perf_counter()
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"LONGDOC_CACHE": str(cache)})
    if done.returncode:
        sys.exit(done.stderr)
    *lines, kilobytes = done.stdout.splitlines()
    return time.perf_counter() - started, int(kilobytes) >> 10, lines


def from_cold(setting: Setting, options: Namespace, scratch: Path) -> Figures:
    documents, count = shuffled(setting.dataset, options.seed), setting.documents
    texts = [WORDS.first(document.text, setting.words) for document in documents[: count + 4]]
    held_out, new = texts[:4], texts[4:]
    train = new
    if setting.one_document:
        new = ["\n\n".join(new)]
        train = [*new, *train[:7]]
    splits = ["validation", "validation", "test", "test", *["train"] * len(train)]
    rows = [
        {"text": text, "label": "ab"[row % 2], "split": split}
        for row, (text, split) in enumerate(zip(held_out + train, splits, strict=True))
    ]
    table, inputs, run = scratch / "table.jsonl", scratch / "new.jsonl", scratch / "run"
    table.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    inputs.write_text("".join(f"{json.dumps({'text': text})}\n" for text in new))

    settings = [f"method={setting.method}", f"encoder={setting.encoder}", "train.epochs=1", "train.batch_size=8"]
    training = cold(COMMAND, "run", "dataset=files", f"dataset.path={table}", *settings, f"output={run}", cache=scratch)
    command = cold(COMMAND, "predict", run, inputs, "--output", scratch / "rows.jsonl", cache=scratch)
    python = cold(PYTHON, run, inputs, cache=scratch)
    cost = json.loads((run / "result.json").read_text())["cost"]
    return {
        "documents, and words": f"{len(new)}, {sum(len(text.split()) for text in new):,}",
        "longdoc run": f"{training[0]:.1f} s, of which training {cost['train_seconds']:.1f}; {training[1]:,} MB",
        "longdoc predict": f"{command[0]:.1f} s; {command[1]:,} MB",
        "Python": f"{python[0]:.1f} s, of which predict {float(python[2][0]):.2f}; {python[1]:,} MB",
    }
