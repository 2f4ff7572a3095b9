"""An encoder that predicts on a CPU through OpenVINO. It needs the graph and the weights, and no torch."""

import base64
import importlib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from longdoc.encoder import int8
from longdoc.process import cores

PRECISIONS = ("32", "bf16", "int8")
_REQUEST_TOKENS = 512  # larger requests are no quicker
_SHORT = 48  # tokens; an input of fewer spends most of its time fetching weights, unless it has company
_MOST_STREAMS = 8  # requests that run at once; with more cores, each takes several


@cache
def openvino() -> Any:
    """The library, which would otherwise report its import and each conversion to its makers."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    return importlib.import_module("openvino")


@cache
def _core() -> Any:
    return openvino().Core()


def has_bf16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Runtime:
    """Nothing is padded, so an input's vector does not depend on the others. It compiles when first called."""

    def __init__(self, graph: str, weights: Mapping[str, np.ndarray], precision: str) -> None:
        self.graph, self.weights, self.precision = graph, weights, precision
        self._queue: Any = None
        self._turn = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.graph, self.weights, self.precision)

    def __call__(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """[sequences, width] in fp32, in the order given. Each sequence comes with its special tokens."""
        vectors: dict[int, np.ndarray] = {}
        with self._turn:
            if self._queue is None:
                self._queue = openvino().AsyncInferQueue(self._compiled())
                self._queue.set_callback(_keep)
            try:
                for rows in _requests(list(map(len, sequences))):
                    ids = np.array([sequences[row] for row in rows], dtype=np.int64)
                    self._queue.start_async([ids], (rows, vectors))
            finally:
                self._queue.wait_all()
        return np.array([vectors[row] for row in range(len(sequences))], dtype=np.float32)

    def _compiled(self) -> Any:
        library, graph = openvino(), json.loads(self.graph)
        model = _core().read_model(graph["xml"].encode(), base64.b64decode(graph["constants"]))
        ids, *inputs = model.get_parameters()
        for name, placeholder in zip(graph["weights"], inputs, strict=True):
            weight = library.op.Constant(np.require(self.weights[name], np.float32, "C"), shared_memory=True)
            placeholder.output(0).replace(weight.output(0))
        model = library.Model(model.get_results(), [ids])
        native = has_bf16()
        if self.precision == "int8":
            int8.quantize(model, library.opset13, wide_sums=native)  # every CPU with bf16 has VNNI
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision != "32" and native else "f32",
            "INFERENCE_NUM_THREADS": cores(),
            "NUM_STREAMS": min(cores(), _MOST_STREAMS),
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,  # jobs side by side would all take the first cores
            "CPU_DENORMALS_OPTIMIZATION": False,  # it would change the calling thread's arithmetic
        }
        return _core().compile_model(model, "CPU", settings)


def _keep(request: Any, job: tuple[list[int], dict[int, np.ndarray]]) -> None:
    rows, vectors = job
    vectors.update(zip(rows, request.get_output_tensor().data.copy(), strict=True))


def _requests(lengths: list[int]) -> Iterator[list[int]]:
    """Rows of equal length, the longest first. Each new shape costs milliseconds, so a length has few sizes."""
    for length, run in groupby(sorted(range(len(lengths)), key=lambda row: -lengths[row]), lengths.__getitem__):
        rows, size = list(run), max(_REQUEST_TOKENS // length, 1)
        while rows:
            while size > len(rows):
                size = size // 2 if length < _SHORT else 1
            yield rows[:size]
            del rows[:size]
