"""Classify documents longer than a BERT's 512 tokens."""

from typing import TYPE_CHECKING, Any

from longdoc.errors import LongdocError
from longdoc.process import seldom_collecting

if TYPE_CHECKING:
    from longdoc.inference.classifier import Classifier

__all__ = ["Classifier", "LongdocError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `longdoc --help` does not wait for torch.
    if name == "Classifier":
        with seldom_collecting():
            from longdoc.inference.classifier import Classifier

        return Classifier
    raise AttributeError(name)
