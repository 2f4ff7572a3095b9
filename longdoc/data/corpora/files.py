"""The user's own documents: one table or folder, or one for each split."""

from collections.abc import Iterator
from dataclasses import replace

from longdoc.data.corpus import SPLITS, Document
from longdoc.data.readers import ReadOptions, read_documents


def load(
    *,
    path: str,
    validation_path: str | None = None,
    test_path: str | None = None,
    text: str = "text",
    label: str = "label",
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
    return read_splits(options, path, validation_path, test_path)


def read_splits(
    options: ReadOptions, path: str, validation_path: str | None, test_path: str | None
) -> Iterator[Document]:
    """`path` holds train, and any split that has no source of its own."""
    one_source = validation_path is None and test_path is None
    for split, source in zip(SPLITS, (path, validation_path, test_path), strict=True):
        for document in read_documents(source, options, labelled=True) if source is not None else ():
            keeps_its_split = split == "train" and (one_source or document.split)
            yield document if keeps_its_split else replace(document, split=split)
