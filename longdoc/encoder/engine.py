"""The Encoder: token sequences in, one vector for each out, within a token budget."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface

from longdoc.encoder import frozen, lanes, onednn
from longdoc.encoder.attention import attend
from longdoc.encoder.hardware import DTYPES
from longdoc.encoder.layers import FAMILIES, Dropout, embed, first_position, run_layers
from longdoc.encoder.pack import Pack, within_budget

_IN_CACHE = 2560  # tokens; a CPU predicts more slowly from larger packs


def _packed_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, pack: Pack, **options: Any
) -> tuple[Tensor, None]:
    """Our attention in the form that transformers calls, for ModernBERT."""
    window = options.get("sliding_window")  # one more than the reach
    tokens_first = query[0].transpose(0, 1), key[0].transpose(0, 1), value[0].transpose(0, 1)
    return attend(*tokens_first, pack, options["pack_dropout"], window and window - 1)[None], None


AttentionInterface.register("longdoc_packed", _packed_attention)


def token_limit(config: Any) -> int:
    return config.max_position_embeddings - first_position(config)


class Encoder(nn.Module):
    """Runs a transformers model on packs. A family that cannot be packed takes length-sorted padded batches."""

    def __init__(
        self, model: Any, *, pooling: str = "first", attention_dropout: float = 0.0, batch_tokens: int = 4096
    ) -> None:
        super().__init__()
        self.model = model
        self.pooling = pooling
        self.attention_dropout = attention_dropout
        self.batch_tokens = batch_tokens
        self.precision = "32"
        self.runtime: Callable[[Sequence[np.ndarray]], np.ndarray] | None = None  # predicts in place of torch
        self.tokens_trained = 0
        self.frozen_layers = 0
        self._frozen_outputs: frozen.FrozenOutputs | None = None
        self.width: int = model.config.hidden_size
        self.max_tokens = token_limit(model.config)
        self.family: str = model.config.model_type
        self.padded = self.family not in (*FAMILIES, "modernbert")
        if self.family == "modernbert":
            model.set_attn_implementation("longdoc_packed")
        if self.padded:
            for name, module in model.named_modules():
                if isinstance(module, nn.Dropout) and name.endswith(("self.dropout", "attn.dropout", "on_dropout")):
                    module.p = attention_dropout

    def forward(self, sequences: Sequence[np.ndarray]) -> Tensor:
        """[sequences, width] in fp32, in the order given. Each sequence comes with its special tokens."""
        if self.runtime and not torch.is_grad_enabled():
            return torch.from_numpy(self.runtime(sequences)).view(len(sequences), self.width)
        order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
        lengths = [len(sequences[index]) for index in order]
        learning, device = self.training and torch.is_grad_enabled(), self.model.device
        budget = self.batch_tokens if learning or device.type != "cpu" else min(self.batch_tokens, _IN_CACHE)
        runs = list(within_budget(lengths, budget, padded=self.padded))
        if learning:
            self.tokens_trained += sum(lengths)
        vectors = torch.empty(len(sequences), self.width, device=device)
        for run in runs:
            rows = order[run]
            if learning and run is not runs[-1]:
                # Computed again in the backward pass, so that memory holds one pack at a time. It takes a tensor on
                # the device among its arguments for that device's dropout masks to be drawn the same way again.
                pooled = checkpoint(self._pool, *self._packed(sequences, rows), use_reentrant=False)
            elif self._suits_lanes() and (sides := lanes.halves(lengths[run])):
                shares = [[rows[index] for index in side] for side in sides]
                # Threads that drew from one generator would not repeat.
                work = [partial(self._pool, *self._packed(sequences, one), self._own_generator()) for one in shares]
                pooled, rows = lanes.side_by_side(work, list(self.parameters())), [*shares[0], *shares[1]]
            else:
                pooled = self._pool(*self._packed(sequences, rows))
            vectors[torch.tensor(rows).to(device, non_blocking=True)] = pooled
        return vectors

    def _packed(self, sequences: Sequence[np.ndarray], rows: list[int]) -> tuple[Tensor, list[int]]:
        ids = torch.from_numpy(np.concatenate([sequences[row] for row in rows], dtype=np.int64))
        return ids.to(self.model.device, non_blocking=True), [len(sequences[row]) for row in rows]

    def _suits_lanes(self) -> bool:
        """Only our own dropout can be given a generator."""
        drops_attention = self.training and self.attention_dropout > 0
        return self.model.device.type == "cpu" and self.family in FAMILIES and not drops_attention

    def freeze_lowest(self, share: float) -> None:
        """The embeddings and this share of the layers stop learning, so the backward pass ends above them."""
        self.frozen_layers = frozen.freeze_lowest(self.model, share)

    @property
    def keeps_frozen_outputs(self) -> bool:
        return bool(self.frozen_layers) and self.family in FAMILIES and self.model.device.type == "cpu"

    @contextmanager
    def reusing_frozen_outputs(self) -> Iterator[None]:
        """Within the block, a CPU runs the frozen layers once for each sequence, so their weights must not change."""
        if self.keeps_frozen_outputs:
            self._frozen_outputs = frozen.FrozenOutputs(self.model, self.frozen_layers)
        try:
            yield
        finally:
            self._frozen_outputs = None

    def _own_generator(self) -> torch.Generator | None:
        return torch.Generator().manual_seed(int(torch.randint(2**62, ()))) if self.training else None

    def configuration(self) -> dict[str, Any]:
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)  # it can be a path on the training machine
        return config

    def _pool(self, ids: Tensor, lengths: list[int], generator: torch.Generator | None = None) -> Tensor:
        return self.pool_pack(ids, Pack(lengths, ids.device), generator)

    def pool_pack(self, ids: Tensor, pack: Pack, generator: torch.Generator | None = None) -> Tensor:
        dropout = self.attention_dropout if self.training else 0.0
        with self._arithmetic(pack.device):
            if self.padded:
                hidden = self._run_padded(ids, pack)
            elif self.family == "modernbert":
                hidden = self.model(ids[None], position_ids=pack.positions[None], pack=pack, pack_dropout=dropout)[0][0]
            else:
                hidden = self._run_packed(ids, pack, Dropout(self.model.training, dropout, generator))
                if self.pooling == "first":
                    return hidden.float()
        return hidden[pack.firsts].float() if self.pooling == "first" else pack.mean(hidden.float())

    def _run_packed(self, ids: Tensor, pack: Pack, dropout: Dropout) -> Tensor:
        """The last hidden state of every token, or of each sequence's first where that is all that is pooled."""
        if self._frozen_outputs:
            hidden, layers = self._frozen_outputs(ids, pack), slice(self.frozen_layers, None)
        else:
            hidden, layers = embed(self.model, ids, pack, dropout), slice(None)
        return run_layers(self.model, layers, hidden, pack, dropout, first_only=self.pooling == "first")

    def _arithmetic(self, device: torch.device) -> AbstractContextManager:
        if self.precision == "32" and device.type == "cpu" and onednn.is_faster() and not torch.compiler.is_exporting():
            return onednn.LinearLayers()
        return torch.autocast(device.type, DTYPES[self.precision], enabled=self.precision != "32")

    def _run_padded(self, ids: Tensor, pack: Pack) -> Tensor:
        cells = pack.segments, pack.positions
        batch = ids.new_full((len(pack.lengths), pack.longest), self.model.config.pad_token_id or 0)
        mask = torch.zeros_like(batch)
        batch[cells], mask[cells] = ids, 1
        return self.model(input_ids=batch, attention_mask=mask).last_hidden_state[cells]

    @contextmanager
    def vocabulary(self, ids: np.ndarray) -> Iterator[None]:
        """Within the block, the embedding table holds these tokens alone.

        Adam never moves the other rows, so the result is the same, and each step and checkpoint is spared them.
        """
        full = self.model.get_input_embeddings()
        if type(full) is not nn.Embedding:
            yield
            return
        rows = torch.from_numpy(np.union1d(ids, [self.model.config.pad_token_id or 0]))
        compact = _CompactEmbedding(full, rows.to(full.weight.device))
        self.model.set_input_embeddings(compact)
        yield
        with torch.no_grad():
            full.to(compact.weight.device).weight[rows] = compact.weight
        self.model.set_input_embeddings(full)


class _CompactEmbedding(nn.Embedding):
    row_of: Tensor

    def __init__(self, full: nn.Embedding, rows: Tensor) -> None:
        super().__init__(len(rows), full.embedding_dim, _weight=full.weight.detach()[rows])
        self.requires_grad_(full.weight.requires_grad)
        row_of = rows.new_full((full.num_embeddings,), len(rows))  # any other token is out of range, and raises
        row_of[rows] = torch.arange(len(rows), device=rows.device)
        self.register_buffer("row_of", row_of, persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(self.row_of[input])
