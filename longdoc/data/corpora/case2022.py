"""Protest news: subtask 1 of the CASE 2021 and 2022 shared tasks, from the user's own copy."""

from collections.abc import Iterator

from longdoc.data.corpus import Document
from longdoc.data.download import own_copy
from longdoc.data.readers import ReadOptions, read_splits


def load(
    *, path: str | None = None, validation_path: str | None = None, test_path: str | None = None
) -> Iterator[Document]:
    source = own_copy("case2022", path, "The CASE data needs a form signed with its organisers.")
    return read_splits({"train": source, "validation": validation_path, "test": test_path}, ReadOptions())
