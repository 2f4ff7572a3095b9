"""Time longdoc beside the Hugging Face Trainer: the same encoder, the same real text, one run.

Each contestant gets a fresh process, which first warms up on a few inputs. They take turns over several rounds, and
each figure is the median. Times run from raw text to trained weights, or to probabilities, and include tokenising.
"""

import argparse
import json
import multiprocessing
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import contestants
import torch

from longdoc.config import Composer
from longdoc.data.chunking import joined, parts_in_chunks
from longdoc.data.loading import load_corpus
from longdoc.data.text import sentence_starts, word_starts
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.hardware import default_device, device_name, matmul_rate, native_precisions
from longdoc.encoder.loading import pretrained_tokenizer


@dataclass(frozen=True)
class Setting:
    dataset: str
    method: str
    max_tokens: int
    batch_size: int
    peers: tuple[str, ...] = ("shipped", "tuned", "tuned_no_dropout")


SETTINGS = {
    "posts": Setting("newsgroups", "truncation", 512, 8),
    "chunks": Setting("ecthr", "truncation", 512, 8),
    "sentences": Setting("ecthr", "truncation", 128, 64),
    "longformer": Setting("ecthr", "longformer", 4096, 1, ("tuned", "tuned_no_dropout")),
}


def inputs_of(name: str, tokenizer: Tokenizer, tokens: int, seed: int) -> list[str]:
    """About `tokens` tokens of inputs, cut as the method that the setting stands for would cut them."""
    setting = SETTINGS[name]
    dataset = Composer().grid([f"dataset={setting.dataset}"], sweeping=False)[0].settings["dataset"]
    documents = load_corpus(dataset).train
    room, inputs = setting.max_tokens - tokenizer.special_count, []
    for index in torch.randperm(len(documents), generator=torch.Generator().manual_seed(seed)).tolist():
        text = next(tokenizer([documents[index].text]))
        if name == "chunks":
            parts = parts_in_chunks(text.cuts(word_starts(text.text)), 3, 400, room)
            spans = [span for part in parts for span in part]
        elif name == "sentences":
            spans = joined(text.cuts(sentence_starts(text.text, "en")), 8, room)
        else:
            spans = [(0, min(len(text), room))] if name == "posts" or len(text) >= room else []
        for span in spans:
            inputs.append(text.text[slice(*text.characters(span))])
            tokens -= span[1] - span[0]
            if tokens <= 0 and len(inputs) % setting.batch_size == 0:
                return inputs
    return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS), help=", ".join(SETTINGS))
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--tokens", type=int, help="for each timing (default: 12,000, or 2,000,000 on a GPU)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="chooses the documents")
    parser.add_argument("--only", nargs="*", help="the peers to run")
    parser.add_argument("--output", type=Path, help="a JSON file for the figures")
    options = parser.parse_args()
    device = default_device()
    precision = native_precisions(device)[0]
    figures: dict = {"device": device_name(device), "precision": precision, "encoder": options.encoder}
    if device.type == "cpu":
        figures |= {"threads": torch.get_num_threads(), "matmul_gflops": round(matmul_rate(precision) / 1e9)}
    print(figures, "\nReal tokens a second; in brackets, how many times faster longdoc is.")
    tokenizer = Tokenizer.adopt(pretrained_tokenizer(options.encoder), normalize_arabic=True)

    for name in options.settings:
        setting = SETTINGS[name]
        texts = inputs_of(
            name, tokenizer, options.tokens or (12_000 if device.type == "cpu" else 2_000_000), options.seed
        )
        tokens = sum(min(len(text) + tokenizer.special_count, setting.max_tokens) for text in tokenizer(texts))
        names = ["longdoc", *(peer for peer in setting.peers if options.only is None or peer in options.only)]
        seconds: dict[str, list[tuple[float, float]]] = {contestant: [] for contestant in names}
        with tempfile.TemporaryDirectory() as scratch:
            work = contestants.Work(
                texts, options.encoder, setting.method, setting.max_tokens, setting.batch_size, precision, Path(scratch)
            )
            processes = {one: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for one in names}
            for _ in range(options.rounds):
                for contestant, process in processes.items():
                    seconds[contestant].append(process.submit(contestants.measure, contestant, work).result())
            for process in processes.values():
                process.shutdown()
        rates = {
            contestant: [round(tokens / statistics.median(phase)) for phase in zip(*times, strict=True)]
            for contestant, times in seconds.items()
        }
        print(f"\n{f'{name}: {len(texts)} inputs, {tokens:,} tokens':<40}{'training':>18}{'prediction':>18}")
        for contestant, pair in rates.items():
            cells = (f"{rate:,} ({ours / rate:.2f})" for rate, ours in zip(pair, rates["longdoc"], strict=True))
            print(f"  {contestant:<38}" + "".join(f"{cell:>18}" for cell in cells), flush=True)
        figures[name] = {"inputs": len(texts), "tokens": tokens, "training_and_prediction": rates}
    if options.output:
        options.output.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
