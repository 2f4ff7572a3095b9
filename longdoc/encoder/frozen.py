"""Freeze an encoder's lowest layers, and keep their outputs so that later epochs start above them."""

from typing import Any

import torch
from torch import Tensor, nn

from longdoc.encoder.layers import Dropout, embed, run_layers
from longdoc.encoder.pack import Pack
from longdoc.errors import LongdocError

CACHE_BYTES = 2 * 1024**3  # inputs that come after it is full are computed again each time
_NO_DROPOUT = Dropout(hidden=False, attention=0.0)  # or an output could not be used twice


def freeze_lowest(model: Any, share: float) -> int:
    """The embeddings and this share of the layers stop learning. Returns how many layers that is."""
    if not share:
        return 0
    depth = getattr(model.config, "num_hidden_layers", 0)
    stacks = [one for one in model.modules() if isinstance(one, nn.ModuleList) and len(one) == depth]
    if not stacks or not hasattr(model, "embeddings"):
        raise LongdocError(
            f"train.frozen_layers cannot work with this {model.config.model_type} encoder, "
            "whose layers are not a plain stack. Set it to 0."
        )
    count = int(share * depth)
    for module in (model.embeddings, *stacks[0][:count]):
        module.requires_grad_(False)
    return count


def tokens_that_fit(width: int) -> int:
    return CACHE_BYTES // (width * torch.float32.itemsize)


class FrozenOutputs:
    """The hidden states after a model's first `count` layers, computed once for each sequence. For a CPU."""

    def __init__(self, model: Any, count: int) -> None:
        self.model, self.count = model, count
        self._kept: dict[bytes, Tensor] = {}
        self._room = CACHE_BYTES

    @torch.no_grad()
    def __call__(self, ids: Tensor, pack: Pack) -> Tensor:
        sequences = ids.split(pack.lengths)
        keys = [sequence.numpy().tobytes() for sequence in sequences]
        new = {key: sequence for key, sequence in zip(keys, sequences, strict=True) if key not in self._kept}
        outputs = self._compute(new) if new else {}
        return torch.cat([outputs[key] if key in outputs else self._kept[key] for key in keys])

    def _compute(self, sequences: dict[bytes, Tensor]) -> dict[bytes, Tensor]:
        ids = torch.cat(list(sequences.values()))
        pack = Pack([len(sequence) for sequence in sequences.values()], ids.device)
        hidden = run_layers(self.model, slice(self.count), embed(self.model, ids, pack, _NO_DROPOUT), pack, _NO_DROPOUT)
        outputs = dict(zip(sequences, hidden.split(pack.lengths), strict=True))
        if hidden.nbytes <= self._room:
            self._room -= hidden.nbytes
            self._kept.update(outputs)
        return outputs
