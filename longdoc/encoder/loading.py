"""Get transformers models and tokenizers: from a hub name or folder, or from a saved configuration."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import constants as hub
from transformers.initialization import no_init_weights
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from longdoc.errors import LongdocError

_CAUSAL = "it is causal, so each token sees only those before it, and the first says nothing of the document"

# Users of a mirror often set this to decades of seconds, which overflows in the Hub client's network library.
hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, 86_400)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers, safetensors and tokenizers each have their own
        reason = str(error).strip().partition("\n")[0]
        remedy = "Set encoder.name to a Hugging Face model that you can reach, or to a folder that holds one."
        # transformers tries tiktoken when it cannot read a SentencePiece file, and then asks for that.
        if "tiktoken" in str(error) and not find_spec("sentencepiece"):
            reason, remedy = "its tokenizer is a SentencePiece file.", "Run `pip install sentencepiece protobuf`."
        raise LongdocError(f"Cannot load the encoder {name}: {reason} {remedy}") from error


@contextmanager
def _no_loading_bar() -> Iterator[None]:
    """Reading the weights takes a moment. A download has a bar of its own, which stays."""
    usual = transformers.logging.set_tqdm_hook(lambda bar, given, options: bar(*given, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(usual)


def _unfit(name: str, config: Any, reason: str) -> LongdocError:
    return LongdocError(
        f"The {config.model_type} model {name} cannot be the encoder: {reason}. "
        "Choose a text encoder, such as BERT, RoBERTa or ModernBERT."
    )


@cache
def pretrained_config(name: str) -> Any:
    is_path = name.startswith((".", "/")) or name.count("/") > 1  # the Hub has no such names
    if is_path and not Path(name).is_dir():
        raise LongdocError(f"Cannot load the encoder {name}: there is no such folder.")
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if getattr(config, "is_encoder_decoder", False):
        raise _unfit(name, config, "it is an encoder-decoder, made to write text")
    if _is_causal(config):
        raise _unfit(name, config, _CAUSAL)
    if not all(getattr(config, key, None) for key in ("vocab_size", "hidden_size")):
        raise _unfit(name, config, "it does not read text alone")
    if (getattr(config, "max_position_embeddings", None) or 0) <= 0:
        raise _unfit(name, config, "it does not say how many tokens it reads")
    return config


def _is_causal(config: Any) -> bool:
    if getattr(config, "use_bidirectional_attention", False):
        return False
    only_generates = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys() - MODEL_FOR_MASKED_LM_MAPPING_NAMES.keys()
    return config.model_type in only_generates or any(getattr(config, key, False) for key in ("is_decoder", "causal"))


@cache
def pretrained_tokenizer(name: str) -> Any:
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # With no tokenizer files, transformers builds one that knows only its special tokens.
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise LongdocError(f"The encoder {name} has no tokenizer that longdoc can use. It needs a tokenizer.json.")
    config = pretrained_config(name)
    if tokenizer.vocab_size > config.vocab_size:
        raise LongdocError(
            f"The encoder {name} has another model's tokenizer: it has {tokenizer.vocab_size:,} tokens, "
            f"and the weights know {config.vocab_size:,}."
        )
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
    with _loading(name), _no_loading_bar():
        # On a GPU, transformers' kernels would be fetched from the Hub when training starts.
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, use_kernels=False, output_loading_info=True
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler")):
        raise LongdocError(f"The encoder {name} lacks weights, such as {missing[0]}.")
    _try_out(name, _without_pooler(model))
    return model


@torch.no_grad()
def _try_out(name: str, model: Any) -> None:
    """What a configuration does not show: that the model runs on tokens, and that its first token sees the others."""
    if model.config.model_type == "big_bird":  # one short input would switch it to full attention for good
        return
    texts = torch.tensor([[[5, 6, 7, 8]], [[5, 9, 10, 11]]])
    try:
        one, other = (model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[0] for ids in texts)
    except Exception as error:  # each architecture fails in its own way
        raise _unfit(name, model.config, f"it does not run on tokens alone ({error})") from error
    if one.shape != (texts.shape[-1], model.config.hidden_size):
        raise _unfit(name, model.config, "it does not give a vector for each token")
    if not one.isfinite().all():
        raise _unfit(name, model.config, "its weights hold values that are not numbers")
    if torch.allclose(one[0], other[0], rtol=0, atol=1e-6):
        raise _unfit(name, model.config, _CAUSAL)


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
