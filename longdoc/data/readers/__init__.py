"""The one reader of users' documents, for training, prediction and audit."""

from longdoc.data.readers.options import OneOrMore, ReadOptions
from longdoc.data.readers.sources import read_documents, read_splits

__all__ = ["OneOrMore", "ReadOptions", "read_documents", "read_splits"]
