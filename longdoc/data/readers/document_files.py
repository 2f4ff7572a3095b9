"""The text of a file that is one document."""

import email.policy
import io
import logging
import unicodedata
import zipfile
from itertools import groupby
from typing import Any

import regex
from inscriptis import Inscriptis
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.model.config import ParserConfig
from lxml import etree, html

from longdoc.data.readers.files import MAX_TEXT_BYTES, MAX_WHOLE_FILE_BYTES, File, decode
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)

_WORD_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SHAPED = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufefc]+")  # ligatures, and the joined forms of Arabic letters
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
# Unicode's bidirectional classes, as left to right, right to left, a digit, or a sign within a number.
_DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "n", "AN": "n", "CS": ".", "ES": "."}


def _plain_text(file: File, encoding: str | None) -> str:
    return decode(file.content(MAX_TEXT_BYTES), file, encoding)


def _without_markup(markup: str) -> str:
    page = html.document_fromstring(f"{markup}<p>".encode(), html.HTMLParser(encoding="utf-8", huge_tree=True))
    for element in page.iter("head", "title", "table", "caption", "tr", "td", "th", "li"):
        element.tag = "p"  # the title counts as text, and side by side the lines of cells would mix
    return Inscriptis(page, ParserConfig(css=CSS_PROFILES["strict"])).get_text().strip()


def _mail_text(file: File, encoding: str | None) -> str:
    mail: Any = email.message_from_bytes(file.content(MAX_TEXT_BYTES), policy=email.policy.default)
    body = mail.get_body(("plain", "html"))
    text = decode(body.get_payload(decode=True), file, body.get_content_charset(encoding)) if body is not None else ""
    text = _without_markup(text) if text and body.get_content_subtype() == "html" else text
    return f"{mail.get('subject', '')}\n\n{text}".strip()


def _word_text(file: File, encoding: str | None) -> str:
    """Elements are matched in any namespace, because Strict Open XML has its own."""
    with zipfile.ZipFile(io.BytesIO(file.content(MAX_WHOLE_FILE_BYTES))) as archive:
        main = next(name for name in archive.namelist() if regex.fullmatch(r"word/document\d*\.xml", name))
        root = etree.fromstring(archive.read(main), etree.XMLParser(resolve_entities=False, huge_tree=True))
    # Word saves a text box twice, the second time as a fallback. Tracked changes count as accepted.
    etree.strip_elements(root, "{*}Fallback", "{*}del", "{*}moveFrom", "{*}pPr")
    paragraphs: dict[Any, list[str]] = {paragraph: [] for paragraph in root.iter("{*}p")}
    for piece in root.iterfind(".//{*}r/*"):
        text = piece.text if (name := etree.QName(piece).localname) == "t" else _WORD_SIGNS.get(name)
        paragraphs.get(next(piece.iterancestors("{*}p"), None), []).append(text or "")
    return "\n\n".join(filter(str.strip, map("".join, paragraphs.values())))


def _pdf_text(file: File, encoding: str | None) -> str:
    import pypdfium2

    pages, length = [], 0
    with pypdfium2.PdfDocument(file.content(MAX_WHOLE_FILE_BYTES)) as document:
        for page in document:
            pages.append(_page_text(page.get_textpage(), pypdfium2.raw))
            page.close()
            if (length := length + len(pages[-1])) > MAX_CHARACTERS:
                break  # the caller refuses it
    if not any(pages):
        raise LongdocError(f"{file} has no text. If it is a scan, run OCR on it first.")
    if not all(pages):
        logger.warning(f"{file} has no text on {pages.count('')} of its {len(pages)} pages. Scanned pages need OCR.")
    return "\n\n".join(filter(None, pages))


def _page_text(page: Any, pdfium: Any) -> str:
    text = page.get_text_range()
    if _RIGHT_TO_LEFT.search(text) and pdfium.FPDFText_GetCharAngle(page, page.count_chars() // 2) < 0.1:  # upright
        letters = "".join(chr(pdfium.FPDFText_GetUnicode(page, index)) for index in range(page.count_chars()))
        text = regex.sub(r"[^\r\n]+", lambda line: _line_as_typed(page, line), letters)
    text = regex.sub(r"[\x02\ufffe]", "", text.replace("\r\n", "\n"))  # PDFium's marks for a word split over two lines
    return _SHAPED.sub(lambda shaped: unicodedata.normalize("NFKC", shaped[0]), text).strip()


def _line_as_typed(page: Any, line: regex.Match) -> str:
    """Programs store Arabic and Hebrew in different orders, so go by where each glyph stands."""
    if not (count := len(_RIGHT_TO_LEFT.findall(line[0]))):
        return line[0]
    found = regex.finditer(r"\S+", line.string, pos=line.start(), endpos=line.end())
    words = sorted((_glyphs(page, word) for word in found), reverse=True)
    glyphs = [glyph for word in words for glyph in (*(letters for _, letters in word), " ")][:-1]
    directions = "".join(_DIRECTIONS.get(unicodedata.bidirectional(glyph[0]), " ") for glyph in glyphs)
    runs = regex.finditer(r"L[^R]*[Ln]|n[.n]*n", directions)
    if directions.count("L") > count:  # a few such words in a line that runs from left to right
        glyphs, runs = glyphs[::-1], regex.finditer(r"R(?:[^Ln]*R)?", directions[::-1])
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


TEXT_EXTRACTORS: dict[str, Any] = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown"), ("text", _plain_text)),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("HTML", lambda *read: _without_markup(_plain_text(*read)))),
    ".pdf": ("a PDF", _pdf_text),
    ".docx": ("a Word file", _word_text),
    ".eml": ("an email", _mail_text),
}
