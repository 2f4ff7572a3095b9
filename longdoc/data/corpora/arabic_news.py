"""Arabic news: the ANT Corpus, merged with the user's own copies of Khaleej-2004 and Watan-2004 if there are any."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pydantic import NonNegativeInt

from longdoc.data.cleaning import Note
from longdoc.data.copies import text_keys
from longdoc.data.corpora.sources import members, parsed, utf8_or
from longdoc.data.corpus import Document
from longdoc.data.download import local_copy, obtain
from longdoc.errors import LongdocError

_CLASS_OF_FOLDER = {
    "culture": "culture",
    "economy": "economy",
    "international": "international",
    "international news": "international",
    "internationalnews": "international",
    "local": "local",
    "local news": "local",
    "middleeast": "middle_east",
    "religion": "religion",
    "sport": "sports",
    "sports": "sports",
    "technology": "technology",
}
_BODY = re.compile(r"<TEXT>(.*?)</TEXT>", re.DOTALL)  # some of the files are not well-formed XML
_ABBAS_TERMS = "https://sourceforge.net/p/arabiccorpus/wiki/"


def load(
    *,
    note: Note,
    url: str | None = None,
    min_words: NonNegativeInt = 300,
    khaleej: str | None = None,
    watan: str | None = None,
) -> list[Document]:
    articles = parsed(_parse_ant, obtain("antcorpus.multisource.data", url, suffix=".tar.gz"))
    note("Cite the ANT Corpus (https://antcorpus.github.io) in anything made with it.")
    for name, path in (("Khaleej-2004", khaleej), ("Watan-2004", watan)):
        source = Path(path).expanduser() if path else local_copy(name)
        if source is None:
            continue
        if not source.exists():
            raise LongdocError(f"{source} does not exist. It should be your copy of {name}, as a folder or an archive.")
        articles += parsed(_parse_abbas, source, name)
        note(f"{name} is merged in. Its terms ask for its author's authorisation before use: {_ABBAS_TERMS}")

    copies = defaultdict(list)
    for article, key in zip(articles, text_keys(articles), strict=True):
        copies[key].append(article)
    distinct = [same[0] for same in copies.values() if len({article.labels for article in same}) == 1]
    kept = [article for article in distinct if len(article.text.split(None, min_words)) >= min_words]
    note(
        f"Of {len(articles):,} articles, {len(kept):,} are kept. Left out: {len(articles) - len(copies):,} repeats, "
        f"{len(copies) - len(distinct):,} texts filed under more than one class, "
        f"and {len(distinct) - len(kept):,} of under {min_words:,} words (dataset.min_words)."
    )
    return kept


def _class_of(path: PurePosixPath) -> str | None:
    folders = (folder.casefold() for folder in reversed(path.parts[-3:-1]))  # Watan may nest one more folder
    return next((_CLASS_OF_FOLDER[folder] for folder in folders if folder in _CLASS_OF_FOLDER), None)


def _parse_ant(source: Path) -> Iterator[Document]:
    for path, content in members(source, lambda path: path.suffix == ".txt"):
        if label := _class_of(path):
            if not (body := _BODY.search(utf8_or("cp1256", content))):
                raise LongdocError(f"{path.name} in {source} is not an ANT article: it has no <TEXT>.")
            yield Document(path.stem, body[1].strip(), (label,))


def _parse_abbas(source: Path, name: str) -> Iterator[Document]:
    for path, content in members(source, lambda path: path.suffix == ".html"):  # plain text, in spite of the name
        if not (label := _class_of(path)):
            raise LongdocError(f"{source} has the folder {path.parent.name}, which is no class of {name}.")
        yield Document(f"{name}/{path.parent.name}/{path.stem}", utf8_or("cp1256", content).strip(), (label,))
