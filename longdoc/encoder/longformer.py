"""Turn a BERT-family checkpoint into a Longformer (Beltagy et al. 2020) that transformers can also load."""

from typing import Any

import torch
from torch import nn
from transformers import LongformerConfig, LongformerModel

from longdoc.encoder.layers import FAMILIES, first_position, layers_of
from longdoc.errors import LongdocError


def check_convertible(config: Any) -> None:
    if config.model_type not in FAMILIES or getattr(config, "embedding_size", config.hidden_size) != config.hidden_size:
        raise LongdocError(
            f"This {config.model_type} encoder cannot become a Longformer. "
            "Choose one of the BERT or RoBERTa families, or read long inputs with method=truncation encoder=modernbert."
        )


def convert(model: Any, max_tokens: int, window: int | None) -> Any:
    """Repeat the learned positions up to `max_tokens`, and start the global projections as copies of the local ones.

    A native Longformer keeps its own global projections and, unless `window` is given, its windows.
    """
    check_convertible(model.config)
    source, layers = model.embeddings, layers_of(model)
    padding = model.config.pad_token_id or 0
    config = LongformerConfig(
        vocab_size=source.word_embeddings.num_embeddings,
        hidden_size=model.config.hidden_size,
        num_hidden_layers=len(layers),
        num_attention_heads=model.config.num_attention_heads,
        intermediate_size=layers[0].expand.out_features,
        hidden_act=getattr(model.config, "hidden_act", None) or model.config.activation,
        hidden_dropout_prob=layers[0].output_dropout,
        layer_norm_eps=layers[0].output_norm.eps,
        # transformers pads its input to a multiple of the window, but padding takes no position.
        max_position_embeddings=max_tokens + padding + 1,
        type_vocab_size=1,
        attention_window=[window or 2 * (layer.reach or 256) for layer in layers],
        pad_token_id=padding,
    )
    long = LongformerModel(config, add_pooling_layer=False)
    target = long.embeddings
    pairs: list[tuple[Any, Any]] = [
        (source.word_embeddings, target.word_embeddings),
        (source.LayerNorm, target.LayerNorm),
    ]
    for old, new in zip(layers, layers_of(long), strict=True):
        pairs += [(one, other) for one, other in zip(old, new, strict=True) if isinstance(one, nn.Module)]
        pairs += zip(old.projections, new.projections, strict=True)
        pairs += zip(old.global_projections or old.projections, new.global_projections or (), strict=True)
    for old_module, new_module in pairs:
        new_module.load_state_dict(old_module.state_dict())
    with torch.no_grad():
        learned = source.position_embeddings.weight[first_position(model.config) :]
        target.position_embeddings.weight[padding + 1 :] = learned[torch.arange(max_tokens) % len(learned)]
        target.token_type_embeddings.weight[0] = (
            source.token_type_embeddings.weight[0] if hasattr(source, "token_type_embeddings") else 0
        )
    return long
