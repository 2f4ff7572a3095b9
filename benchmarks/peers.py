"""Races between longdoc and its peers: the same encoder, the same real text, one run.

Each contestant gets a fresh process, which first warms up. They take turns over several rounds, and each figure is the
median. Times run from raw text to trained weights, or to probabilities, and include tokenising.
"""

import multiprocessing
import statistics
from argparse import Namespace
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import contestants
from common import Figures, encoder_name, shuffled, tokenizer_of

from longdoc.data.chunking import joined, parts_in_chunks
from longdoc.data.text import Span, sentence_starts
from longdoc.data.tokens import TokenizedText
from longdoc.data.words import WORDS
from longdoc.encoder.hardware import default_device, native_precisions
from longdoc.encoder.loading import pretrained_config

OURS = "longdoc", "hybrid"
GPU_TOKENS = 1_000_000  # in place of each setting's own


@dataclass(frozen=True)
class Setting:
    dataset: str
    inputs: str  # openings, chunks, sentences, long or documents
    encoder: str = "minilm"
    tokens: int = 12_000  # several batches where lengths vary, or sorting could not help the peer
    max_tokens: int = 512
    batch_size: int = 8
    method: str = "truncation"
    others: tuple[str, ...] = ("Trainer", "Trainer, no attention dropout")


SETTINGS = {
    "posts": Setting("newsgroups", "openings"),
    "chunks": Setting("ecthr", "chunks"),
    "sentences": Setting("ecthr", "sentences", max_tokens=128, batch_size=64),
    "arabic_chunks": Setting("arabic_news", "chunks", "multilingual_minilm", tokens=4000),
    "base_chunks": Setting("ecthr", "chunks", "bert", tokens=2000),
    "base_sentences": Setting("ecthr", "sentences", "bert", tokens=7000, max_tokens=128, batch_size=64),
    "longformer": Setting("ecthr", "long", tokens=8000, max_tokens=4096, batch_size=1, method="longformer"),
    "documents": Setting(
        "ecthr", "documents", tokens=10_000, method="fusion", others=("hybrid", "BELT", "BELT, no attention dropout")
    ),
}


def spans_of(text: TokenizedText, inputs: str, room: int) -> list[Span]:
    """Cut as the methods would cut."""
    if inputs == "chunks":
        return [span for part in parts_in_chunks(text.cuts(WORDS.starts(text.text)), 3, 400, room) for span in part]
    if inputs == "sentences":
        return joined(text.cuts(sentence_starts(text.text, "en")), 8, room)
    if inputs == "documents":  # BELT holds a whole batch of them in memory at once
        return [(0, len(text))] if len(text) < 4096 else []
    return [(0, min(len(text), room))] if inputs == "openings" or len(text) >= room else []


def inputs_of(setting: Setting, tokens: int, seed: int) -> list[str]:
    tokenizer, inputs = tokenizer_of(setting.encoder), []
    for document in shuffled(setting.dataset, seed):
        text = next(tokenizer([document.text]))
        for span in spans_of(text, setting.inputs, setting.max_tokens - tokenizer.special_count):
            inputs.append(text.text[slice(*text.characters(span))])
            tokens -= span[1] - span[0]
            if tokens <= 0 and len(inputs) % setting.batch_size == 0:
                return inputs
    return inputs


def training_operations(lengths: list[int], config: object) -> float:
    """Those of longdoc's matrix products on these inputs. It all but skips the last layer, which counts as 0."""
    width, inner, layers = (getattr(config, name) for name in ("hidden_size", "intermediate_size", "num_hidden_layers"))
    return 6 * (layers - 1) * sum(length * (4 * width + 2 * inner + 2 * length) * width for length in lengths)


def race(setting: Setting, options: Namespace, scratch: Path) -> Figures:
    device, tokenizer, encoder = default_device(), tokenizer_of(setting.encoder), encoder_name(setting.encoder)
    texts = inputs_of(setting, setting.tokens if device.type == "cpu" else GPU_TOKENS, options.seed)
    lengths = [len(text) + tokenizer.special_count for text in tokenizer(texts)]
    if setting.inputs != "documents":
        lengths = [min(length, setting.max_tokens) for length in lengths]
    work = contestants.Work(
        texts, encoder, setting.method, setting.max_tokens, setting.batch_size, native_precisions(device)[0], scratch
    )
    spawn = multiprocessing.get_context("spawn")
    processes = {name: ProcessPoolExecutor(1, spawn) for name in ("longdoc", *setting.others)}
    rounds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(options.rounds):
        for name, process in processes.items():
            for phase, seconds in process.submit(contestants.measure, name, work).result().items():
                rounds[phase, name].append(seconds)
    for process in processes.values():
        process.shutdown()

    seconds = {key: statistics.median(times) for key, times in sorted(rounds.items(), key=lambda pair: pair[0][0])}
    figures: Figures = {"inputs, and real tokens": f"{len(texts)}, {sum(lengths):,}"}
    for (phase, name), time in seconds.items():
        peers = [peer for peer in setting.others if not peer.startswith(OURS)] if name.startswith(OURS) else []
        exact = phase.removesuffix(" in int8")
        ratios = [f"{seconds[exact, peer] / time:.2f} x {peer}" for peer in peers if (exact, peer) in seconds]
        figures[f"{phase}, tokens/s: {name}"] = "; ".join([f"{sum(lengths) / time:,.0f}", *ratios])
    if setting.method == "truncation":
        operations = training_operations(lengths, pretrained_config(encoder))
        figures["training, GFLOP/s: longdoc"] = round(operations / seconds["training", "longdoc"] / 1e9)
    return figures
