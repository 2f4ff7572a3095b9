"""The text of a file that is one document."""

import io
import re
import zipfile
from typing import Any

from longdoc.data.readers.files import MAX_TEXT_BYTES, MAX_WHOLE_FILE_BYTES, File, check_length, decode, parsing
from longdoc.data.readers.pdf import pdf_text
from longdoc.data.text import checked_text

_WORD_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def _plain_text(file: File, encoding: str | None) -> str:
    return decode(file.content(MAX_TEXT_BYTES), file.path, encoding)


def _without_markup(markup: str) -> str:
    import lxml.html
    from inscriptis import Inscriptis
    from inscriptis.model.config import ParserConfig
    from inscriptis.css_profiles import CSS_PROFILES

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    page = lxml.html.document_fromstring(f"{markup}<p>".encode(errors="replace"), parser)
    # The title counts as text. Cells follow each other, since side by side their lines would mix.
    for element in page.iter("head", "title", "table", "caption", "tr", "td", "th", "li"):
        element.tag = "p"
    return Inscriptis(page, ParserConfig(css=CSS_PROFILES["strict"])).get_text().strip()


def _mail_text(file: File, encoding: str | None) -> str:
    import email.policy

    mail: Any = email.message_from_bytes(file.content(MAX_TEXT_BYTES), policy=email.policy.default)
    text = ""
    if (body := mail.get_body(("plain", "html"))) is not None:
        text = decode(body.get_payload(decode=True), file.path, body.get_content_charset(encoding))
        text = _without_markup(text) if body.get_content_subtype() == "html" else text
    return f"{mail.get('subject', '')}\n\n{text}".strip()


def _word_text(file: File, encoding: str | None) -> str:
    """Elements are matched in any namespace, because Strict Open XML has its own."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    with zipfile.ZipFile(io.BytesIO(file.content(MAX_WHOLE_FILE_BYTES))) as archive:
        main = next(name for name in archive.namelist() if re.fullmatch(r"word/document\d*\.xml", name))
        root = etree.fromstring(archive.read(main), parser)
    # Word saves a text box twice, the second time as a fallback. Tracked changes count as accepted.
    etree.strip_elements(root, "{*}Fallback", "{*}del", "{*}moveFrom", "{*}pPr")
    paragraphs: dict[Any, list[str]] = {paragraph: [] for paragraph in root.iter("{*}p")}
    for piece in root.iterfind(".//{*}r/*"):
        name = piece.tag.rpartition("}")[2]
        text = piece.text if name == "t" else _WORD_SIGNS.get(name)
        paragraphs.get(next(piece.iterancestors("{*}p"), None), []).append(text or "")
    return "\n\n".join(filter(str.strip, map("".join, paragraphs.values())))


TEXT_EXTRACTORS = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown"), ("text", _plain_text)),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("HTML", lambda *read: _without_markup(_plain_text(*read)))),
    ".pdf": ("a PDF", pdf_text),
    ".docx": ("a Word file", _word_text),
    ".eml": ("an email", _mail_text),
}


def file_text(file: File, suffix: str, encoding: str | None) -> str:
    kind, extract = TEXT_EXTRACTORS[suffix]
    with parsing(file, kind):
        text = extract(file, encoding)
    check_length(len(text), file)
    return checked_text(text, file.path)
