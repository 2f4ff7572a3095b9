"""The user's own documents: one table or folder, or one for each split."""

from collections.abc import Iterator

from longdoc.data.corpus import Document
from longdoc.data.readers import OneOrMore, ReadOptions, read_splits


def load(
    *,
    path: OneOrMore,
    validation_path: OneOrMore | None = None,
    test_path: OneOrMore | None = None,
    text: OneOrMore = "text",
    label: OneOrMore = "label",
    id: str | None = None,
    group: str | None = None,
    date: str | None = None,
    multilabel: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    subset: str | None = None,
) -> Iterator[Document]:
    options = ReadOptions(
        text=text,
        label=label,
        id=id,
        group=group,
        date=date,
        multilabel=multilabel,
        encoding=encoding,
        separator=separator,
        sheet=sheet,
        subset=subset,
    )
    return read_splits({"train": path, "validation": validation_path, "test": test_path}, options)
