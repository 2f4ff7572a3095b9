"""One layer loop over the modules of BERT, RoBERTa, XLM-R, ELECTRA, DistilBERT and Longformer checkpoints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from longdoc.encoder.attention import Projections, attend, attend_from_first
from longdoc.encoder.pack import Pack

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "distilbert", "longformer")
_SHIFTED_POSITIONS = ("camembert", "longformer", "mpnet", "data2vec-text", "ibert", "luke", "xmod")


class Layer(NamedTuple):
    """A view of one layer's modules, under the same names for every family."""

    projections: Projections
    attention_output: nn.Linear
    attention_norm: nn.LayerNorm
    expand: nn.Linear
    activation: Callable[[Tensor], Tensor]
    contract: nn.Linear
    output_norm: nn.LayerNorm
    attention_output_dropout: float
    output_dropout: float
    global_projections: Projections | None = None  # Longformer: those of the global first token
    reach: int | None = None  # Longformer: the window on each side


def layers_of(model: Any) -> list[Layer]:
    if model.config.model_type == "distilbert":
        return [_distilbert_layer(layer) for layer in model.transformer.layer]
    return [_bert_layer(layer) for layer in model.encoder.layer]


def _bert_layer(layer: Any) -> Layer:
    attention, after = layer.attention.self, layer.attention.output
    view = Layer(
        Projections(attention.query, attention.key, attention.value),
        after.dense,
        after.LayerNorm,
        layer.intermediate.dense,
        layer.intermediate.intermediate_act_fn,
        layer.output.dense,
        layer.output.LayerNorm,
        after.dropout.p,
        layer.output.dropout.p,
    )
    if not hasattr(attention, "query_global"):
        return view
    own = Projections(attention.query_global, attention.key_global, attention.value_global)
    return view._replace(global_projections=own, reach=attention.one_sided_attn_window_size)


def _distilbert_layer(layer: Any) -> Layer:
    attention, forward = layer.attention, layer.ffn
    return Layer(
        Projections(attention.q_lin, attention.k_lin, attention.v_lin),
        attention.out_lin,
        layer.sa_layer_norm,
        forward.lin1,
        forward.activation,
        forward.lin2,
        layer.output_layer_norm,
        0.0,
        forward.dropout.p,
    )


def first_position(config: Any) -> int:
    """RoBERTa and its kin number their positions from just past the padding id."""
    shifted = "roberta" in config.model_type or config.model_type in _SHIFTED_POSITIONS
    return config.pad_token_id + 1 if shifted else 0


class Dropout(NamedTuple):
    """The dropout of one pass through the layers."""

    hidden: bool  # at the rates that the model has
    attention: float
    generator: torch.Generator | None = None

    def add(self, residual: Tensor, update: Tensor, rate: float) -> Tensor:
        return add_dropped(residual, update, rate if self.hidden else 0.0, self.generator)


def embed(model: Any, ids: Tensor, pack: Pack, dropout: Dropout) -> Tensor:
    """The input of the first layer."""
    embeddings, positions = model.embeddings, pack.positions + first_position(model.config)
    hidden = embeddings.word_embeddings(ids) + embeddings.position_embeddings(positions)
    if hasattr(embeddings, "token_type_embeddings"):
        hidden = hidden + embeddings.token_type_embeddings.weight[0]
    hidden = embeddings.LayerNorm(hidden)
    hidden = dropout.add(hidden.new_zeros(()), hidden, embeddings.dropout.p)
    return model.embeddings_project(hidden) if hasattr(model, "embeddings_project") else hidden  # ELECTRA's


def run_layers(
    model: Any, which: slice, hidden: Tensor, pack: Pack, dropout: Dropout, first_only: bool = False
) -> Tensor:
    """The output of these layers for every token, or with `first_only` for each segment's first."""
    layers, heads = layers_of(model)[which], model.config.num_attention_heads
    for layer in layers:
        if first_only and layer is layers[-1]:
            projections = layer.global_projections or layer.projections
            context = attend_from_first(hidden, projections, heads, pack, dropout.attention)
            hidden = hidden[pack.firsts]
        else:
            query, key, value = (project(hidden).unflatten(1, (heads, -1)) for project in layer.projections)
            context = attend(query, key, value, pack, dropout.attention, layer.reach, sees_first=True).flatten(1)
            if layer.global_projections:
                from_first = attend_from_first(hidden, layer.global_projections, heads, pack, dropout.attention)
                context = context.index_copy(0, pack.firsts, from_first.to(context.dtype))
        update = layer.attention_output(context)
        hidden = layer.attention_norm(dropout.add(hidden, update, layer.attention_output_dropout))
        update = layer.contract(layer.activation(layer.expand(hidden)))
        hidden = layer.output_norm(dropout.add(hidden, update, layer.output_dropout))
    return hidden


def add_dropped(residual: Tensor, update: Tensor, rate: float, generator: torch.Generator | None = None) -> Tensor:
    """residual + dropout(update). On a CPU the mask comes from random bytes, so the rate is rounded to n/256."""
    if not rate or update.is_cuda:
        return residual + nn.functional.dropout(update, rate)
    dropped = round(rate * 256)
    noise = torch.empty(-(-update.numel() // 8), dtype=torch.int64).random_(-(2**63), None, generator=generator)
    keep = (noise.view(torch.uint8)[: update.numel()] >= dropped).view(torch.uint8).view_as(update).to(update.dtype)
    return torch.addcmul(residual, update, keep, value=256 / (256 - dropped))
