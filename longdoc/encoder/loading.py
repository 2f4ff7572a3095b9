"""Get transformers models and tokenizers: from a hub name or folder, or from a saved configuration."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
import transformers
from transformers.initialization import no_init_weights

from longdoc.errors import LongdocError


@contextmanager
def _loading(name: str) -> Iterator[None]:
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # else loading asks the hub to convert .bin weights
    transformers.logging.set_verbosity_error()  # the unused pre-training heads are no news
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        raise LongdocError(
            f"Cannot load the encoder {name}: {str(error).splitlines()[0]} "
            "Set encoder.name to a Hugging Face model that you can reach, or to a folder that holds one."
        ) from error


@cache
def pretrained_config(name: str) -> Any:
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    causal = getattr(config, "is_decoder", False) or getattr(config, "is_encoder_decoder", False)
    if causal or not hasattr(config, "max_position_embeddings"):
        raise LongdocError(f"{name} is a {config.model_type} model. longdoc needs an encoder, such as BERT.")
    return config


@cache
def pretrained_tokenizer(name: str) -> Any:
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # With no tokenizer files, transformers builds one that knows only its special tokens.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise LongdocError(f"The encoder {name} has no tokenizer that longdoc can use. It needs a tokenizer.json.")
    return tokenizer


def token_counter(name: str) -> Callable[[list[str]], list[int]] | None:
    """None if the tokenizer is out of reach."""
    try:
        tokenizer = pretrained_tokenizer(name)
    except LongdocError:
        return None
    return lambda texts: [len(ids) for ids in tokenizer(texts, add_special_tokens=False)["input_ids"]]


def pretrained_model(name: str) -> Any:
    pretrained_config(name)
    with _loading(name):
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler")):
        raise LongdocError(f"The encoder {name} lacks weights, such as {missing[0]}.")
    return _without_pooler(model)


def empty_model(saved: dict[str, Any]) -> Any:
    """The model that `model.config.to_dict()` describes, awaiting its weights. It runs no code and needs no network."""
    # These keys can name code or kernels to fetch.
    unsafe = ("_", "auto_map", "attn_implementation", "experts_implementation", "quantization_config")
    plain = {key: value for key, value in saved.items() if not key.startswith(unsafe)}
    config = transformers.CONFIG_MAPPING[saved["model_type"]].from_dict(plain)
    with no_init_weights():
        return _without_pooler(transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False))


def _without_pooler(model: Any) -> Any:
    if "add_pooling_layer" in inspect.signature(type(model)).parameters:
        model.pooler = None
    return model
