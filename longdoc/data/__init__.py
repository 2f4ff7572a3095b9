"""Documents: reading, splitting, tokenising and batching them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longdoc.data.datamodule import DocumentDataModule

__all__ = ["DocumentDataModule"]


def __getattr__(name: str) -> Any:
    if name == "DocumentDataModule":  # imported on first use, so that reading a file does not wait for Lightning
        from longdoc.data.datamodule import DocumentDataModule

        return DocumentDataModule
    raise AttributeError(name)
