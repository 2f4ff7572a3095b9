"""Cache keys. Each is a hash of all that a computation is given, so no setting can be forgotten."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from longdoc.data.batching import Example
from longdoc.data.tokens import TokenizedText
from longdoc.models.neural import NeuralModel
from longdoc.training.module import DocumentModule


def fingerprint(module: DocumentModule, *splits: Sequence[Example]) -> str:
    """Of a module with its settings and weights, and of the documents that it learns from."""
    documents = [one for split in splits for one in split]
    facts = NeuralModel(module).description(), module.train_settings, module.task, module.encoder.attention_dropout
    chunks = [len(split) for split in splits], [one.chunks for one in documents]
    of_each = ((one.text.ids, one.target, one.inclusion, one.weights) for one in documents)
    arrays = (array for own in of_each for array in own if array is not None)
    return _hash([facts, chunks], module, arrays)


def selection_key(module: DocumentModule, texts: Sequence[TokenizedText]) -> str:
    """Of what choosing chunks can depend on, which is neither the labels nor the training settings."""
    arrays = (np.frombuffer(one.text.encode(), dtype=np.uint8) for one in texts)
    return _hash([NeuralModel(module).description(), module.task.language], module.encoder, arrays)


def _hash(facts: Any, weights: Any, arrays: Iterable[np.ndarray]) -> str:
    hasher = hashlib.sha256(repr(facts).encode())
    for tensor in weights.state_dict().values():
        hasher.update(tensor.cpu().contiguous().numpy())
    for array in arrays:
        hasher.update(b"%d %b" % (array.size, array.tobytes()))
    return hasher.hexdigest()[:32]
