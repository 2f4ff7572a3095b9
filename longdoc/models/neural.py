"""A network as a model: it scores texts, and is kept as weights, a configuration and a tokenizer."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import torch

from longdoc.data.batching import Example
from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.data.words import WordRules
from longdoc.encoder import int8
from longdoc.encoder.engine import Encoder
from longdoc.encoder.hardware import DTYPES, default_device, native_precisions
from longdoc.encoder.loading import empty_model
from longdoc.errors import LongdocError
from longdoc.models.base import Model, Scores, State
from longdoc.models.kinds import kind_named, name_of
from longdoc.models.network import Network


class NeuralModel(Model):
    def __init__(self, network: Network) -> None:
        self.network, self.task = network, network.task

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> Scores:
        network = self.network.eval() if self.network.training else self.network
        tokens = list(network.tokenizer(texts))
        examples = list(map(Example, tokens, network.choose_all(tokens)))
        return Scores(network.document_logits(examples).cpu().numpy(), [example.characters() for example in examples])

    def description(self) -> State:
        """All but the weights."""
        network, encoder = self.network, self.network.encoder
        config = json.loads(encoder.model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)  # it can be a path on the training machine
        settings = {
            "network": name_of(type(network)),
            "method": network.settings.model_dump(mode="json"),
            "words": network.word_rules.model_dump(mode="json"),
            "precision": encoder.precision,
        }
        described = json.dumps({"pooling": encoder.pooling, "config": config}, indent=1)
        return State(settings, {"encoder.json": described, "tokenizer.json": network.tokenizer.definition})

    def state(self) -> State:
        if any(isinstance(module, int8.Int8Linear) for module in self.network.modules()):
            raise LongdocError("A model that was loaded in int8 cannot be saved. Load it in its own precision.")
        weights = {name: tensor.detach().cpu().numpy() for name, tensor in self.network.state_dict().items()}
        return replace(self.description(), arrays=weights)

    @classmethod
    def described(cls, task: Task, state: State) -> Self:
        """The model of a `description`, awaiting its weights."""
        kind, saved = kind_named(state.settings["network"], Network), json.loads(state.files["encoder.json"])
        encoder = Encoder(empty_model(saved["config"]), pooling=saved["pooling"])
        settings = kind.Settings.model_validate(state.settings["method"])
        network = kind(settings, task, encoder, Tokenizer(state.files["tokenizer.json"]))
        network.word_rules = WordRules.model_validate(state.settings["words"])
        for encoder in network.encoders():
            encoder.precision = state.settings["precision"]
        return cls(network.eval())

    @classmethod
    def restore(cls, task: Task, state: State) -> Self:
        model = cls.described(task, state)
        model.network.load_state_dict({name: torch.from_numpy(array) for name, array in state.arrays.items()})
        return model

    def run_on(self, device: str | None, precision: str | None, batch_tokens: int | None) -> None:
        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        devices = ["cpu", *(["cuda"] if gpus else []), *gpus]
        if device is not None and device not in devices:
            raise LongdocError(f"The device {device} is not here. Choose from {', '.join(devices)}.")
        place, trained_in = torch.device(device or default_device()), self.network.encoder.precision
        precision = precision or (trained_in if trained_in in native_precisions(place) else "32")
        choices = [*DTYPES, "int8"] if int8.available(place) else list(DTYPES)
        if precision not in choices:
            raise LongdocError(f"The precision {precision} cannot work on {place}: choose from {', '.join(choices)}.")
        for encoder in self.network.to(place).encoders():
            encoder.precision = "32" if precision == "int8" else precision
            encoder.batch_tokens = batch_tokens or (16384 if place.type == "cuda" else 4096)
            if precision == "int8":
                encoder.quantize()
