"""Positive and negative film reviews: the polarity data set, version 2.0 (Pang and Lee, 2004)."""

import re
from collections.abc import Iterator
from pathlib import Path

from longdoc.data.corpora.sources import members, parsed, utf8_or
from longdoc.data.corpus import Document
from longdoc.data.download import obtain

_CLASSES = {"pos": "positive", "neg": "negative"}
_NAME = re.compile(r"cv(?P<fold>\d)\d\d_\d+\.txt")


def load(*, url: str | None = None) -> list[Document]:
    return parsed(_parse, obtain("review_polarity", url, suffix=".tar.gz"))


def _parse(source: Path) -> Iterator[Document]:
    for path, content in members(source, lambda path: path.parent.name in _CLASSES):
        if name := _NAME.fullmatch(path.name):
            label = _CLASSES[path.parent.name]
            yield Document(
                f"{path.parent.name}/{path.stem}", utf8_or("cp1252", content), (label,), fold=int(name["fold"])
            )
