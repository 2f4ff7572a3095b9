"""Classify documents longer than a BERT's 512 tokens."""

import importlib
from typing import TYPE_CHECKING, Any

from longdoc.errors import LongdocError

if TYPE_CHECKING:
    from longdoc.estimator import LongdocClassifier
    from longdoc.inference.classifier import Classifier

__all__ = ["Classifier", "LongdocClassifier", "LongdocError"]

_MODULES = {"Classifier": "longdoc.inference.classifier", "LongdocClassifier": "longdoc.estimator"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:  # imported on first use, so that `longdoc --help` does not wait for the libraries
        return getattr(importlib.import_module(_MODULES[name]), name)
    raise AttributeError(name)
