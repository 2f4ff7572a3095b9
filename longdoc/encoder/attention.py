"""Attention within the segments of a pack. Queries, keys and values are [tokens, heads, dim]."""

from contextlib import nullcontext
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.varlen import varlen_attn

from longdoc.encoder import onednn
from longdoc.encoder.pack import Pack

# All but cuDNN, which makes a new plan for each new shape, and nearly every pack has one.
_GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_LONGEST_PLAIN = 512  # tokens; plain attention keeps a score for each pair of them


class Projections(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear


def flash_applies(query: Tensor, dropout: float) -> bool:
    """Variable-length flash attention needs half precision and a card that PyTorch has it for, and has no dropout."""
    if not query.is_cuda or query.dtype == torch.float32 or dropout or query.shape[-1] % 8:
        return False
    batch, cuda = query.transpose(0, 1)[None], torch.backends.cuda
    return cuda.can_use_flash_attention(cuda.SDPAParams(batch, batch, batch, None, 0.0, False, False))


def needs_few_calls(tokens: Tensor, pack: Pack) -> bool:
    """A CPU is fastest with no padding, in one call for each length. A GPU would spend its time starting them."""
    return tokens.is_cuda and len(pack.runs) > 1


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    pack: Pack,
    dropout: float,
    reach: int | None = None,
    sees_first: bool = False,
) -> Tensor:
    """Each token attends to its segment, or to `reach` tokens on each side and, if asked, the segment's first."""
    if reach is not None and reach >= pack.longest - 1:
        reach = None
    if flash_applies(value, dropout) and (reach is None or not sees_first):
        window = (-1, -1) if reach is None else (reach, reach)
        query, key = query.to(value.dtype), key.to(value.dtype)  # rotary positions leave these in fp32
        return cast(
            Tensor,
            varlen_attn(query, key, value, pack.bounds, pack.bounds, pack.longest, pack.longest, window_size=window),
        )
    if reach is None and needs_few_calls(value, pack):
        batches, kept = pack.buckets
        outputs = [
            _batched(_rows(query, rows), _rows(key, rows), _rows(value, rows), real, dropout) for rows, real in batches
        ]
        return torch.cat(outputs).index_select(0, kept)
    if reach is None:
        runs = zip(pack.by_run(query), pack.by_run(key), pack.by_run(value), strict=True)
        outputs = [_batched(*run, None, dropout) for run in runs]
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]
    query_rows, key_rows, mask, kept = pack.window(reach, sees_first)
    blocks = _rows(query, query_rows), _rows(key, key_rows), _rows(value, key_rows)
    return _batched(*blocks, mask.to(value.dtype), dropout).index_select(0, kept)


def attend_from_first(hidden: Tensor, projections: Projections, heads: int, pack: Pack, dropout: float) -> Tensor:
    """Attention of each segment's first token alone over its segment: [tokens, width] to [segments, width]."""
    query = projections.query(hidden[pack.firsts]).unflatten(1, (heads, -1))
    if flash_applies(query, dropout):
        key, value = (project(hidden).unflatten(1, (heads, -1)) for project in projections[1:])
        one_each = torch.arange(len(query) + 1, dtype=torch.int32, device=query.device)
        return cast(Tensor, varlen_attn(query, key, value, one_each, pack.bounds, 1, pack.longest)).flatten(1)
    if needs_few_calls(hidden, pack):
        key, value = (project(hidden).unflatten(1, (heads, -1)) for project in projections[1:])
        scores = (query.float()[pack.segments] * key).sum(-1) * query.shape[-1] ** -0.5
        weights = functional.dropout(pack.softmax(scores), dropout)
        return pack.sum((weights[:, :, None] * value).flatten(1))

    # With one query, the key and value matrices can multiply it and its result, instead of every token.
    # The key bias shifts all of a query's scores alike, so softmax ignores it.
    key_weight, value_weight = (project.weight.unflatten(0, (heads, -1)) for project in projections[1:])
    probes = torch.einsum("shd,hdw->shw", query * query.shape[-1] ** -0.5, key_weight)
    mixed, mass = [], []
    for probe, tokens in zip(probes.split([count for count, _ in pack.runs]), pack.by_run(hidden), strict=True):
        weights = functional.dropout((probe @ tokens.transpose(1, 2)).softmax(-1), dropout)
        mixed.append(weights @ tokens)
        mass.append(weights.sum(-1, keepdim=True))
    values = torch.einsum("shw,hdw->shd", torch.cat(mixed), value_weight)
    return (values + torch.cat(mass) * projections.value.bias.view(heads, -1)).flatten(1)


def _rows(tokens: Tensor, rows: Tensor) -> Tensor:
    return tokens.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def _plain_is_faster(value: Tensor) -> bool:
    """On AMD's CPUs the fused kernel gains nothing from bf16, and with its backward pass takes twice as long."""
    training = value.requires_grad and value.is_cpu and value.dtype == torch.bfloat16
    return training and value.shape[1] <= _LONGEST_PLAIN and onednn.is_faster()


def _batched(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float) -> Tensor:
    """[batch, length, heads, dim] in, [batch * length, heads, dim] out."""
    heads_first = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    if mask is None and not dropout and _plain_is_faster(value):
        query, key, value = (one.to(value.dtype).contiguous() for one in heads_first)
        weights = ((query * query.shape[-1] ** -0.5) @ key.mT).softmax(-1)
        return (weights @ value).transpose(1, 2).flatten(0, 1)
    with sdpa_kernel(_GPU_KERNELS) if query.is_cuda else nullcontext():
        return functional.scaled_dot_product_attention(*heads_first, mask, dropout).transpose(1, 2).flatten(0, 1)
