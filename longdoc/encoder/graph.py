"""Export the encoder's forward pass as an OpenVINO graph, by tracing the code that trains it.

The weights are inputs of the graph, so one graph serves every model of an architecture, and it is small.
"""

import base64
import json
import tempfile
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from longdoc.encoder.engine import Encoder
from longdoc.encoder.loading import empty_model
from longdoc.encoder.pack import Pack
from longdoc.encoder.runtime import openvino
from longdoc.storage import cache_folder, digest, write_text

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "distilbert")  # the others stay on torch


def graph_of(encoder: Encoder) -> str | None:
    """JSON that `runtime.Runtime` runs, or None for a family that has no graph."""
    if encoder.family not in FAMILIES:
        return None
    return _cached(json.dumps(encoder.configuration(), sort_keys=True), encoder.pooling)


@cache
def _cached(configuration: str, pooling: str) -> str:
    """An export takes seconds, and every job of a sweep has a process of its own."""
    code = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
    name = f"{digest([configuration, pooling, code, openvino().__version__])}.json"
    with suppress(OSError):
        return (cache_folder("graphs") / name).read_text(encoding="utf-8")
    graph = _exported(Encoder(empty_model(json.loads(configuration)), pooling=pooling).eval())
    with suppress(OSError):  # a machine that only predicts may have nowhere to write
        write_text(cache_folder("graphs") / name, graph)
    return graph


class _Rows(Pack):
    """A pack of equal lengths, whose sizes stay symbols while it is traced."""

    def __init__(self, ids: Tensor) -> None:
        count, length = ids.shape
        self.device, self.runs = ids.device, [(count, length)]
        self.positions, self.firsts = torch.arange(length).repeat(count), torch.arange(count) * length

    def by_run(self, tokens: Tensor) -> list[Tensor]:
        return [tokens.unflatten(0, self.runs[0])]

    def mean(self, tokens: Tensor) -> Tensor:
        return self.by_run(tokens)[0].mean(1)


def _exported(encoder: Encoder) -> str:
    """This uses up `encoder`, whose weights need hold no values."""
    weights = {name: weight.detach() for name, weight in encoder.named_parameters()}

    class Traced(nn.Module):
        def forward(self, ids: Tensor, *given: Tensor) -> Tensor:
            for name, weight in zip(weights, given, strict=True):
                owner, _, attribute = name.rpartition(".")
                delattr(encoder.get_submodule(owner), attribute)
                setattr(encoder.get_submodule(owner), attribute, weight)
            return encoder.pool_pack(ids.flatten(), _Rows(ids))

    examples = torch.zeros(2, 3, dtype=torch.long), *weights.values()
    sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}, (None,) * len(weights)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.export.export(Traced(), examples, dynamic_shapes=sizes)
        model = openvino().convert_model(program)
    return _serialized(model, list(weights))


def _serialized(converted: Any, weights: list[str]) -> str:
    """The converter's names count up through a process. Without them, equal models have equal files."""
    model = openvino().Model(converted.get_results(), converted.get_parameters(), "encoder")
    for number, node in enumerate(model.get_ordered_ops()):
        node.set_friendly_name(str(number))
        for key in list(node.rt_info):
            del node.rt_info[key]
        for output in node.outputs():
            output.get_tensor().set_names(set())
    with tempfile.TemporaryDirectory() as folder:
        xml, constants = Path(folder, "graph.xml"), Path(folder, "graph.bin")
        openvino().serialize(model, xml, constants)
        content = {"xml": xml.read_text(), "constants": base64.b64encode(constants.read_bytes()).decode()}
    return json.dumps({"weights": weights} | content)
