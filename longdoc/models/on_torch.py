"""What a neural model asks of torch: building its network, placing it, and scoring with it."""

import json
import logging
from collections.abc import Sequence

import numpy as np
import torch

from longdoc.data.batching import Example
from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.data.words import WordRules
from longdoc.encoder.engine import Encoder
from longdoc.encoder.graph import graph_of
from longdoc.encoder.hardware import DTYPES, default_device, native_precisions
from longdoc.encoder.loading import empty_model
from longdoc.encoder.runtime import PRECISIONS, Runtime
from longdoc.errors import LongdocError
from longdoc.models.base import Scores, State
from longdoc.models.kinds import kind_named, name_of
from longdoc.models.network import Network

logger = logging.getLogger(__name__)


@torch.inference_mode()
def score(network: Network, texts: Sequence[str]) -> Scores:
    if network.training:
        network.eval()
    tokens = list(network.tokenizer(texts))
    examples = list(map(Example, tokens, network.choose_all(tokens), strict=True))
    return Scores(network.document_logits(examples).cpu().numpy(), [example.characters() for example in examples])


@torch.inference_mode()
def vectors(network: Network, sequences: Sequence[np.ndarray]) -> np.ndarray:
    return network.encoder(sequences).cpu().numpy()


def description(network: Network) -> State:
    """All but the weights."""
    encoder = network.encoder
    settings = {
        "network": name_of(type(network)),
        "method": network.settings.model_dump(mode="json"),
        "words": network.word_rules.model_dump(mode="json"),
        "precision": encoder.precision,
    }
    facts = {"pooling": encoder.pooling, "max_tokens": encoder.max_tokens, "config": encoder.configuration()}
    files = {"encoder.json": json.dumps(facts, indent=1), "tokenizer.json": network.tokenizer.definition}
    return State(settings, files)


def described(task: Task, state: State) -> Network:
    """The network of a `description`, awaiting its weights."""
    kind, saved = kind_named(state.settings["network"], Network), json.loads(state.files["encoder.json"])
    encoder = Encoder(empty_model(saved["config"]), pooling=saved["pooling"])
    settings = kind.Settings.model_validate(state.settings["method"])
    network = kind(settings, task, encoder, Tokenizer(state.files["tokenizer.json"]))
    network.word_rules = WordRules.model_validate(state.settings["words"])
    for encoder in network.encoders():
        encoder.precision = state.settings["precision"]
    return network.eval()


def restored(task: Task, state: State) -> Network:
    """It shares the memory of the state's arrays."""
    network = described(task, state)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in state.arrays.items()}, assign=True)
    return network


def run_on(network: Network, device: str | None, precision: str | None, batch_tokens: int | None) -> None:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    devices = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if device is not None and device not in devices:
        raise LongdocError(f"The device {device} is not here. Choose from {', '.join(devices)}.")
    place, trained_in = torch.device(device or default_device()), network.encoder.precision
    choices = [*DTYPES, "int8"] if place.type == "cpu" else list(DTYPES)
    if precision not in (None, *choices):
        raise LongdocError(f"The precision {precision} cannot work on {place}: choose from {', '.join(choices)}.")
    if precision in (None, "int8"):
        precision = trained_in if trained_in in native_precisions(place) else "32"
    for encoder in network.to(place).encoders():
        encoder.precision, encoder.runtime = str(precision), None
        encoder.batch_tokens = batch_tokens or (16384 if place.type == "cuda" else 4096)


def compile_encoders(network: Network, int8: bool, saved_graph: str | None) -> None:
    """Hand those on a CPU to OpenVINO. Their weights must be final."""
    for encoder in network.encoders():
        if encoder.model.device.type != "cpu" or encoder.precision not in PRECISIONS:
            continue
        if graph := saved_graph if saved_graph and encoder is network.encoder else graph_of(encoder):
            weights = {name: weight.detach().numpy() for name, weight in encoder.named_parameters()}
            encoder.runtime = Runtime(graph, weights, "int8" if int8 else encoder.precision)
        elif int8:
            logger.warning("A %s encoder has no int8, and keeps its usual precision.", encoder.family)
