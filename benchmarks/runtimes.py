"""The encoder beside OpenVINO as its own manual has it: transformers' model converted whole, and NNCF's static int8."""

import os
import statistics
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import Figures, encoder_name, shuffled, timed, tokenizer_of

from longdoc.encoder.engine import Encoder
from longdoc.encoder.graph import graph_of
from longdoc.encoder.loading import pretrained_model
from longdoc.encoder.runtime import Runtime, has_bf16, openvino

_TOKENS = 16_384  # of each timing


def chunks_of(texts: Sequence[str], encoder: str, length: int) -> list[np.ndarray]:
    tokenizer = tokenizer_of(encoder)
    room = length - tokenizer.special_count
    return [tokenizer.sequence(one, [(at, at + room)]) for one in tokenizer(texts) for at in range(0, len(one), room)]


def peer_graph(encoder: str, dataset: str, int8: bool, folder: Path) -> Path:
    library, path = openvino(), folder / f"{encoder}{'-int8' * int8}.xml"
    if path.exists():
        return path
    if int8:
        os.environ["NNCF_CI"] = "1"  # no telemetry
        import nncf

        sample = chunks_of([one.text for one in shuffled(dataset, 0)[:16]], encoder, 128)[:32]
        data = nncf.Dataset([[one[None].astype(np.int64), np.ones((1, len(one)), np.int64)] for one in sample])
        exact = library.Core().read_model(peer_graph(encoder, dataset, False, folder))
        model = nncf.quantize(exact, data, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(sample))
    else:
        ids, mask = torch.ones(2, 7, dtype=torch.long), torch.tensor([[1] * 7, [1] * 4 + [0] * 3])
        examples = {"input_ids": ids, "attention_mask": mask}
        sizes = dict.fromkeys(examples, dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC))
        program = torch.export.export(pretrained_model(encoder_name(encoder)), (), examples, dynamic_shapes=sizes)
        model = library.convert_model(program)
    library.save_model(model, path, compress_to_fp16=False)
    return path


def peer(graph: Path, precision: str) -> Callable[..., np.ndarray]:
    """Tuned for throughput: a request on each core, and inputs sorted by length."""
    hint = "bf16" if precision != "32" and has_bf16() else "f32"
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": hint}
    queue = openvino().AsyncInferQueue(openvino().compile_model(graph, "CPU", settings))

    def vectors(chunks: Sequence[np.ndarray], batch_size: int) -> np.ndarray:
        found, order = {}, sorted(range(len(chunks)), key=lambda row: -len(chunks[row]))

        def keep(request: object, rows: list[int]) -> None:
            hidden = request.get_output_tensor(0).data
            found.update({row: states[: len(chunks[row])].mean(0) for row, states in zip(rows, hidden, strict=True)})

        queue.set_callback(keep)
        for first in range(0, len(order), batch_size):
            rows = order[first : first + batch_size]
            ids, mask = np.zeros((2, len(rows), len(chunks[rows[0]])), dtype=np.int64)
            for place, row in enumerate(rows):
                ids[place, : len(chunks[row])], mask[place, : len(chunks[row])] = chunks[row], 1
            queue.start_async([ids, mask], rows)
        queue.wait_all()
        return np.array([found[row] for row in range(len(chunks))])

    return vectors


def cosine(vectors: np.ndarray, exact: np.ndarray) -> float:
    return float(np.mean((vectors * exact).sum(1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(exact, axis=1)))


def race(options: Namespace, scratch: Path) -> Figures:
    """The peer has the better of two batch sizes."""
    encoder = Encoder(pretrained_model(encoder_name("minilm")), pooling="mean").eval()
    weights = {name: weight.detach().numpy() for name, weight in encoder.named_parameters()}
    texts, figures, exact = [one.text for one in shuffled("ecthr", options.seed)[:40]], {}, {}
    for precision in ["32", *["bf16"] * has_bf16(), "int8"]:
        theirs = peer(peer_graph("minilm", "ecthr", precision == "int8", options.keep or scratch), precision)
        contestants = [Runtime(graph_of(encoder), weights, precision), *(partial(theirs, batch_size=n) for n in (1, 4))]
        for length in (128, 512):
            chunks = [one for one in chunks_of(texts, "minilm", length) if len(one) == length][: _TOKENS // length]
            vectors = [run(chunks) for run in contestants]
            ours, others = (cosine(one, exact.setdefault(length, vectors[1])) for one in vectors[:2])
            rounds = [[timed(partial(run, chunks))[0] for run in contestants] for _ in range(options.rounds)]
            own, *rest = (len(chunks) * length / statistics.median(seconds) for seconds in zip(*rounds, strict=True))
            figures[f"{precision}, chunks of {length}"] = (
                f"{own:,.0f} tokens/s, OpenVINO {max(rest):,.0f}: {own / max(rest):.2f}x; "
                f"cosine to fp32 {ours:.4f}, OpenVINO {others:.4f}"
            )
    return figures
