"""The methods. Each neural one is a LightningModule."""

import importlib
from typing import Any

_MODULES = {
    "Fusion": "fusion",
    "Hybrid": "hybrid",
    "KeySentence": "key_sentence",
    "Longformer": "longformer",
    "RoBERT": "robert",
    "SentenceAggregation": "sentence_aggregation",
    "ToBERT": "tobert",
    "Truncation": "truncation",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:  # imported on first use, so that a method with no encoder does not wait for Lightning
        return getattr(importlib.import_module(f"longdoc.methods.{_MODULES[name]}"), name)
    raise AttributeError(name)
