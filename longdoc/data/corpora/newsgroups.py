"""20 Newsgroups (Lang, 1995), in Rennie's edition of 18,828 posts."""

from collections.abc import Iterator
from pathlib import Path

from longdoc.data.corpora.sources import members, parsed, utf8_or
from longdoc.data.corpus import Document
from longdoc.data.download import obtain


def load(*, url: str | None = None) -> list[Document]:
    return parsed(_parse, obtain("20news-18828", url, suffix=".tar.gz"))


def _parse(source: Path) -> Iterator[Document]:
    for path, content in members(source, lambda path: path.name.isdigit()):
        yield Document(f"{path.parent.name}/{path.name}", utf8_or("cp1252", content), (path.parent.name,))
