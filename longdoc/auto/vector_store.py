"""A frozen encoder's vectors of chunks, cached by their text, and the measured speed of making them."""

import hashlib
import time
import zipfile
from collections.abc import Sequence

import numpy as np
import torch

from longdoc.data.corpus import Task
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.engine import Encoder
from longdoc.encoder.loading import pretrained_model, pretrained_tokenizer
from longdoc.models.experts.frozen import CHUNK_TOKENS
from longdoc.models.network import InputSettings, Network
from longdoc.models.neural import NeuralModel
from longdoc.progress import progress
from longdoc.storage import atomic, cache_folder, digest
from longdoc.training.base import Training
from longdoc.training.placement import Placement

_CHUNKS_AT_ONCE = 512  # they are saved together, so a killed run loses no more


def frozen_encoder(name: str, task: Task, training: Training, final: bool = True) -> NeuralModel:
    """With `final` it runs as a saved model does, and otherwise on torch, as one in training."""
    job, placement = training.settings, Placement.of(training.settings)
    torch.manual_seed(job.seed)
    encoder = Encoder(pretrained_model(name), pooling="mean")
    tokenizer = Tokenizer.adopt(pretrained_tokenizer(name), job.normalize_arabic)
    settings = InputSettings(max_tokens=min(CHUNK_TOKENS, encoder.max_tokens))
    encoder.precision = placement.precision
    model = NeuralModel(Network(settings, task, encoder, tokenizer).eval())
    if final:
        model = NeuralModel.restore(task, model.state())
    model.run_on(str(placement.device), placement.precision, job.train.batch_tokens)
    training.hardware = placement.describe(1)
    return model


def seconds_a_character(encoder: NeuralModel, chunks: Sequence[str]) -> float:
    """Of a forward pass over a sample of the chunks. The sample grows until it takes long enough to time."""
    for count in (24, 192, 1536):
        sample = chunks[:: len(chunks) // count + 1]
        encoder.vectors(sample)  # the first input of each length sets kernels up
        started = time.perf_counter()
        encoder.vectors(sample)
        if (seconds := time.perf_counter() - started) > 0.1 or len(sample) == len(chunks):
            break
    return seconds / sum(map(len, sample))


class VectorStore:
    def __init__(self, encoder: NeuralModel, chunks: Sequence[str]) -> None:
        """`chunks` are all that may be asked for."""
        self._encoder, self.pace = encoder, seconds_a_character(encoder, chunks)
        state = encoder.state()
        weights = [float(array.sum(dtype=np.float64)) for array in state.arrays.values()]
        self._folder = cache_folder("vectors") / digest([state.settings, state.files, weights])
        self._known: dict[bytes, np.ndarray] = {}
        self._reused = {_key(chunk): len(chunk) for chunk in chunks}
        for path in self._folder.glob("*.npz"):
            try:
                with np.load(path) as file:
                    keys = file["keys"].tolist()
                    if rows := [row for row, key in enumerate(keys) if key in self._reused]:
                        self._known |= zip([keys[row] for row in rows], file["vectors"][rows], strict=True)
            except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
                path.unlink(missing_ok=True)
        self._reused = {key: self._reused[key] for key in self._known}
        self.seconds_saved = 0.0

    def seconds_for(self, chunks: Sequence[str]) -> float:
        return self.pace * sum(len(chunk) for chunk in chunks if _key(chunk) not in self._known)

    def vectors(self, chunks: Sequence[str], deadline: float) -> np.ndarray | None:
        """None if the deadline passes first."""
        keys = list(map(_key, chunks))
        self.seconds_saved += self.pace * sum(self._reused.pop(key, 0) for key in keys)
        missing = list({key: chunk for key, chunk in zip(keys, chunks, strict=True) if key not in self._known}.items())
        started, characters = time.perf_counter(), 0
        for first in progress(range(0, len(missing), _CHUNKS_AT_ONCE), "Encoding"):
            if time.perf_counter() > deadline:
                return None
            new_keys, texts = zip(*missing[first : first + _CHUNKS_AT_ONCE], strict=True)
            vectors = self._encoder.vectors(texts).astype(np.float16)
            with atomic(self._folder / f"{hashlib.sha256(b''.join(new_keys)).hexdigest()[:16]}.npz") as draft:
                np.savez(draft, keys=np.array(new_keys, dtype="V16"), vectors=vectors)
            self._known |= zip(new_keys, vectors, strict=True)
            characters += sum(map(len, texts))
            if len(missing) >= _CHUNKS_AT_ONCE:
                self.pace = (time.perf_counter() - started) / characters
        return np.array([self._known[key] for key in keys], dtype=np.float32)


def _key(chunk: str) -> bytes:
    return hashlib.sha256(chunk.encode()).digest()[:16]
