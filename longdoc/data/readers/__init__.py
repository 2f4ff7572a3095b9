"""The one reader of users' documents, for training, prediction and audit."""

from longdoc.data.readers.decoding import decode
from longdoc.data.readers.options import ReadOptions
from longdoc.data.readers.sources import read_documents

__all__ = ["ReadOptions", "decode", "read_documents"]
