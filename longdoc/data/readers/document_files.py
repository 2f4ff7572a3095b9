"""The text of a file that is one document: plain text, Markdown, HTML, PDF or Word."""

import logging
import re
from pathlib import Path

from longdoc.data.readers.decoding import decode
from longdoc.data.readers.limits import MAX_TEXT_BYTES, MAX_WHOLE_FILE_BYTES, check_size, check_unpacked_size, parsing
from longdoc.data.text import MAX_CHARACTERS, checked_text
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_HTML_BLOCKS = re.compile(
    "address|article|aside|blockquote|caption|d[dlt]|div|figcaption|footer|h[1-6r]|header|li|main|nav|[ou]l|p|pre"
    "|section|t[dhr]|table|title"
)
# Word saves a text box twice, the second time as a fallback for old versions.
_WORD_PARAGRAPHS = ".//w:p[not(ancestor::*[local-name()='Fallback'])]"
# Links, tracked insertions and form fields wrap their runs. Deeper runs belong to a text box's own paragraphs.
_WORD_RUNS = "(w:r | */w:r | */*/w:r | */*/*/w:r)[not(ancestor::w:moveFrom or ancestor::w:del)]"


def _plain_text(path: Path, encoding: str | None) -> str:
    check_size(path, MAX_TEXT_BYTES)
    return decode(path.read_bytes(), str(path), encoding)


def _html_text(path: Path, encoding: str | None) -> str:
    from bs4 import BeautifulSoup, NavigableString, Tag

    def is_block(element: object) -> bool:
        return isinstance(element, Tag) and bool(_HTML_BLOCKS.fullmatch(element.name))

    markup = _plain_text(path, encoding)
    pieces = []
    with parsing(path, "HTML"):
        for element in BeautifulSoup(f"<html>{markup}", "html.parser").descendants:
            if is_block(element) or is_block(element.previous_sibling):
                pieces.append("\n\n")
            if type(element) is NavigableString:  # scripts, styles and comments are subclasses
                pieces.append(element.replace("\n", " "))
            elif isinstance(element, Tag) and element.name == "br":
                pieces.append("\n")
    lines = (" ".join(line.split()) for line in "".join(pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _pdf_text(path: Path, encoding: str | None) -> str:
    from pypdf import PdfReader

    check_size(path, MAX_WHOLE_FILE_BYTES)
    pages, length = [], 0
    with parsing(path, "a PDF"):
        for page in PdfReader(path).pages:
            pages.append(page.extract_text().strip())
            length += len(pages[-1])
            if length > MAX_CHARACTERS:
                raise LongdocError(f"{path} is past the limit for a document, {MAX_CHARACTERS:,} characters.")
    if not any(pages):
        logger.warning(f"{path} has no text. If it is a scan, run OCR on it first.")
    elif not all(pages):
        logger.warning(f"{path} has no text on {pages.count('')} of its {len(pages)} pages. Scanned pages need OCR.")
    return "\n\n".join(filter(None, pages))


def _word_text(path: Path, encoding: str | None) -> str:
    import docx

    check_size(path, MAX_WHOLE_FILE_BYTES)
    with parsing(path, "a Word file"):
        check_unpacked_size(path)
        paragraphs = docx.Document(str(path)).element.body.xpath(_WORD_PARAGRAPHS)
        texts = ["".join(run.text for run in paragraph.xpath(_WORD_RUNS)) for paragraph in paragraphs]
    return "\n\n".join(filter(str.strip, texts))


TEXT_EXTRACTORS = {
    ".txt": _plain_text,
    ".md": _plain_text,
    ".markdown": _plain_text,
    ".html": _html_text,
    ".htm": _html_text,
    ".pdf": _pdf_text,
    ".docx": _word_text,
}


def file_text(path: Path, encoding: str | None) -> str:
    return checked_text(TEXT_EXTRACTORS[path.suffix.lower()](path, encoding), str(path))
