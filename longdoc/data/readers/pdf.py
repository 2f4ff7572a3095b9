"""The text of a PDF, in the order and the letters that were typed."""

import logging
import unicodedata
from itertools import groupby
from typing import Any

import regex

from longdoc.data.readers.files import MAX_WHOLE_FILE_BYTES, File, check_length
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_SHAPED = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufefc]+")  # ligatures, and the joined forms of Arabic letters
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_WORD = regex.compile(r"\S+")
# Unicode's bidirectional classes, as left to right, right to left, a digit, or a sign within a number.
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "n", "AN": "n", "CS": ".", "ES": "."}


def pdf_text(file: File, encoding: str | None) -> str:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(file.content(MAX_WHOLE_FILE_BYTES))
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise LongdocError(f"{file} needs a password. Open it, and save a copy without one.") from None
        raise
    pages, length = [], 0
    with document:
        for page in document:
            pages.append(_page_text(page.get_textpage()))
            page.close()
            check_length(length := length + len(pages[-1]), file)
    if not any(pages):
        raise LongdocError(f"{file} has no text. If it is a scan, run OCR on it first.")
    if not all(pages):
        logger.warning(f"{file} has no text on {pages.count('')} of its {len(pages)} pages. Scanned pages need OCR.")
    return "\n\n".join(filter(None, pages))


def _page_text(page: Any) -> str:
    from pypdfium2.raw import FPDFText_GetCharAngle, FPDFText_GetUnicode

    text = page.get_text_range()
    if _RIGHT_TO_LEFT.search(text) and FPDFText_GetCharAngle(page, page.count_chars() // 2) < 0.1:  # upright
        letters = "".join(chr(FPDFText_GetUnicode(page, index)) for index in range(page.count_chars()))
        text = regex.sub(r"[^\r\n]+", lambda line: _line_as_typed(page, line), letters)
    text = regex.sub(r"[\x02\ufffe]", "", text.replace("\r\n", "\n"))  # PDFium's marks for a word split over two lines
    return _SHAPED.sub(lambda shaped: unicodedata.normalize("NFKC", shaped[0]), text).strip()


def _line_as_typed(page: Any, line: regex.Match) -> str:
    """Programs store Arabic and Hebrew in different orders, so go by where each glyph stands."""
    if not (count := len(_RIGHT_TO_LEFT.findall(line[0]))):
        return line[0]
    words = sorted((_glyphs(page, word) for word in _WORD.finditer(line.string, *line.span())), reverse=True)
    glyphs = [glyph for word in words for glyph in (*(letters for _, letters in word), " ")][:-1]
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(glyph[0]), " ") for glyph in glyphs)
    if classes.count("L") > count:  # a few such words in a line that runs from left to right
        glyphs, runs = glyphs[::-1], regex.finditer(r"R(?:[^Ln]*R)?", classes[::-1])
    else:
        runs = regex.finditer(r"L[^R]*[Ln]|n[.n]*n", classes)
    for run in runs:
        glyphs[slice(*run.span())] = glyphs[slice(*run.span())][::-1]
    return "".join(glyphs)


def _glyphs(page: Any, word: regex.Match) -> list[tuple[float, str]]:
    """The position and letters of each glyph, from the right."""
    glyphs = []
    for box, indices in groupby(range(*word.span()), lambda index: page.get_charbox(index, loose=True)):
        letters = "".join(word.string[index] for index in indices)
        turned = _RIGHT_TO_LEFT.match(letters) and not regex.fullmatch("ل[اأإآ]|الله", letters)  # by PDFium
        glyphs.append((box[0] + box[2], letters[::-1] if turned else letters))
    return sorted(glyphs, key=lambda glyph: -glyph[0])
