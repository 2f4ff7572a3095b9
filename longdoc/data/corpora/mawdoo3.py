"""Articles of the Arabic encyclopaedia Mawdoo3 (Al-Qurishi and Souissi, 2022), from the user's own copy."""

from collections.abc import Iterator
from dataclasses import replace

from longdoc.data.cleaning import Note
from longdoc.data.corpus import Document
from longdoc.data.download import own_copy
from longdoc.data.readers import ReadOptions, read_documents
from longdoc.data.text import sentence_starts


def load(
    *,
    note: Note,
    path: str | None = None,
    text: str = "text",
    label: str = "label",
    encoding: str | None = None,
    keep_opening: bool = False,
) -> Iterator[Document]:
    source = own_copy("mawdoo3", path, "The Mawdoo3 data set was never released.")
    articles = read_documents(source, ReadOptions(text=text, label=label, encoding=encoding), labelled=True)
    if keep_opening:
        return articles
    note("The opening of each article is removed, because it names the class (dataset.keep_opening).")
    return (replace(article, text=_without_opening(article.text)) for article in articles)


def _without_opening(text: str) -> str:
    """The text after its first paragraph or, if it has only one, after its first sentence."""
    first, _, rest = text.strip().partition("\n")
    if not rest:
        rest = next((first[start:] for start in sentence_starts(first, "ar") if start), "")
    return rest.strip()
