"""A network as a model: it scores texts, and is kept as weights, a configuration, a tokenizer and a graph.

A saved one predicts on a CPU through OpenVINO, and imports torch only if its method or the hardware needs it.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from longdoc.data.corpus import Task
from longdoc.data.words import WordRules
from longdoc.encoder import runtime
from longdoc.errors import LongdocError
from longdoc.models.base import Model, Scores, State
from longdoc.models.light import GRAPH, LightNetwork

if TYPE_CHECKING:
    from longdoc.models.network import Network

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA's, AMD's, and that of Linux on Windows


class NeuralModel(Model):
    _saved: State | None = None  # with it, the weights are final
    _light: LightNetwork | None = None

    def __init__(self, network: Network) -> None:
        self.network, self.task = network, network.task

    @cached_property
    def network(self) -> Network:
        assert self._saved
        return _on_torch().restored(self.task, self._saved)

    @cached_property
    def word_rules(self) -> WordRules:
        return WordRules.model_validate(self.description().settings["words"])

    def score(self, texts: Sequence[str]) -> Scores:
        return self._light.score(texts) if self._light else _on_torch().score(self.network, texts)

    def has_encoder(self) -> bool:
        return True

    def vectors(self, chunks: Sequence[str]) -> np.ndarray:
        """The encoder's, of as much of each text as one input holds."""
        network = self._light or self.network
        sequences = [network.tokenizer.sequence(one, [(0, network.room)]) for one in network.tokenizer(chunks)]
        return self._light.vectors(sequences) if self._light else _on_torch().vectors(self.network, sequences)

    def description(self) -> State:
        """All but the weights."""
        return replace(self._saved, arrays={}) if self._saved else _on_torch().description(self.network)

    def state(self) -> State:
        if self._saved and GRAPH in self._saved.files:
            return self._saved
        state, graph = _on_torch().description(self.network), _on_torch().graph_of(self.network.encoder)
        weights = {name: tensor.detach().cpu().numpy() for name, tensor in self.network.state_dict().items()}
        return State(state.settings, state.files | ({GRAPH: graph} if graph else {}), weights)

    @classmethod
    def described(cls, task: Task, state: State) -> Self:
        """The model of a `description`, awaiting its weights."""
        return cls(_on_torch().described(task, state))

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        model = cls.__new__(cls)
        model.task, model._saved = task, state
        if not LightNetwork.can_run(state):
            model.network  # noqa: B018  (built now, so that a fault in the folder is found while loading)
        return model

    def run_on(self, device: str | None, precision: str | None, batch_tokens: int | None) -> None:
        saved, self._light = self._saved, None
        on_cpu = device == "cpu" or (device is None and not _has_gpu())
        if saved and on_cpu and LightNetwork.can_run(saved) and precision in (None, *runtime.PRECISIONS):
            usual = "bf16" if saved.settings["precision"] == "bf16" else "32"
            self._light = LightNetwork(self.task, saved, precision or usual)
        elif not find_spec("torch"):
            raise LongdocError(f"Without PyTorch, a model runs on the cpu, in {', '.join(runtime.PRECISIONS)}.")
        else:
            _on_torch().run_on(self.network, device, precision, batch_tokens)
            if saved:
                _on_torch().compile_encoders(self.network, precision == "int8", saved.files.get(GRAPH))


def _on_torch() -> Any:
    from longdoc.models import on_torch

    return on_torch


def _has_gpu() -> bool:
    """Importing torch takes seconds, so it is asked only where there can be one."""
    possible = "torch" in sys.modules or sys.platform == "win32" or any(Path(one).exists() for one in _GPU_DRIVERS)
    if not (possible and find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()
