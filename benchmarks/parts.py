"""The parts that have targets of their own: choosing sentences, preparing a corpus, and refusing a mistake."""

import statistics
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import torch
from common import Figures, encoder_name, job_of, shuffled, timed
from interfaces import cold

from longdoc.data.corpus import Task
from longdoc.encoder.hardware import default_device, native_precisions
from longdoc.encoder.loading import pretrained_tokenizer
from longdoc.methods.key_sentence import KeySentence
from longdoc.models.neural import NeuralModel
from longdoc.sweeps.job import corpus_of

# From the data set's settings to token ids that a method can read, as `longdoc run` does it.
_PREPARE = f"""import sys, time
sys.path.append({str(Path(__file__).parent)!r})
from common import corpus_of, job_of, tokenizer_of
from longdoc.data.token_store import stored_tokens
from longdoc.process import as_command
job, tokenizer = job_of("dataset=ecthr"), tokenizer_of("minilm")
with as_command():
    started = time.perf_counter()
    corpus = corpus_of(job)
    loaded = time.perf_counter()
    corpus.fingerprints, stored_tokens([one.text for one in corpus.train + corpus.validation], tokenizer)
    print(loaded - started, time.perf_counter() - started)"""


def selection(options: Namespace, scratch: Path) -> Figures:
    job, device = job_of("method=key_sentence", f"encoder.name={encoder_name('minilm')}"), default_device()
    method = KeySentence.create(KeySentence.settings_of(job), Task(("a", "b")), job).eval()
    NeuralModel(method).run_on(str(device), native_precisions(device)[0], None)
    texts = list(method.tokenizer([document.text for document in shuffled("ecthr", options.seed)[:16]]))
    encode, encoding = method.embedder.forward, []

    def watched(sequences: list) -> torch.Tensor:
        seconds, vectors = timed(lambda: encode(sequences))
        encoding.append(seconds)
        return vectors

    method.embedder.forward = watched
    with torch.no_grad():
        total = timed(lambda: [method.choose(text) for text in texts])[0]
    return {"seconds for 16 cases": round(total, 1), "share in the encoder": f"{sum(encoding) / total:.1%}"}


def preparing(options: Namespace, scratch: Path) -> Figures:
    corpus, tokenizer = corpus_of(job_of("dataset=ecthr")), pretrained_tokenizer(encoder_name("minilm"))
    texts = [document.text for document in corpus.train + corpus.validation]
    alone = sum(timed(lambda at=start: tokenizer(texts[at : at + 256]))[0] for start in range(0, len(texts), 256))
    first, *cached = ([float(one) for one in cold(_PREPARE, cache=scratch)[2][0].split()] for _ in range(4))
    return {
        "the tokenizer alone": f"{alone:.1f} s",
        "with an empty cache": f"{first[1]:.1f} s, {first[1] / alone:.2f} x; reading the archive is {first[0]:.1f} s",
        "once cached": f"{statistics.median(total for _, total in cached):.2f} s",
    }


def mistakes(options: Namespace, scratch: Path) -> Figures:
    def seconds(command: str) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "longdoc", *command.split()], capture_output=True, cwd=scratch)
        return time.perf_counter() - started

    commands = "--help", "predict --evidense 3", "run train.epoch=3", "run method=hybird", "run train.lr=fast"
    return {f"longdoc {one}": f"{statistics.median(seconds(one) for _ in range(3)):.2f} s" for one in commands}


CELLS = {"selection": selection, "preparing": preparing, "mistakes": mistakes}
