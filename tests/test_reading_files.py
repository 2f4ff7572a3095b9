"""Files as people keep them: compressed, without a header, damaged, or among other things."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pypdf
import pytest
import tiny
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
from test_readers import ARABIC, CLEAN, HEADER, RECORDS, ROWS, TABLE, as_pdf, as_table, read, save  # noqa: F401

from longdoc import cli
from longdoc.commands.printing import print_result
from longdoc.data.cleaning import cleaned
from longdoc.data.readers import files
from longdoc.errors import LongdocError

# ruff: noqa: F811


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def fields(documents, *names):
    return [tuple(getattr(document, name) for name in names) for document in documents]


def text_of(path):
    [document] = read(path, labelled=False)
    assert document.problem is None
    return document.text


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"])
@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
def test_compressed_tables(save, suffix, packing):
    table = as_table(suffix, [HEADER, *ROWS])
    pack = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}.get(packing)
    table = table.encode() if isinstance(table, str) else table
    assert read(save(f"test.{suffix}.{packing}", pack(table) if pack else zipped({f"test.{suffix}": table}))) == CLEAN


def test_a_zip_archive_is_a_folder(save):
    path = save("a.zip", zipped({"cases/tax/1.txt": "a", "cases/land/2": "b", "__MACOSX/cases/tax/._1.txt": "x"}))
    assert fields(read(path), "id", "text", "labels") == [("land/2", "b", ("land",)), ("tax/1.txt", "a", ("tax",))]


@pytest.mark.parametrize("name", ["a.json.gz", "a.txt.gz", "a.jsonl.gz", "a.csv.gz"])
def test_limits_hold_for_compressed_files(save, monkeypatch, name):
    for limit in ("MAX_UNPACKED_BYTES", "MAX_CHARACTERS", "MAX_LINE_CHARACTERS"):
        monkeypatch.setattr(files, limit, 70_000 if "LINE" in limit else 10_000)
    with pytest.raises(LongdocError, match="limit"):
        read(save(name, gzip.compress(b"a" * 200_000)), labelled=False)


def test_a_compressed_file_that_is_cut_short_is_refused(save):
    with pytest.raises(LongdocError, match="damaged"):
        read(save("a.csv.gz", gzip.compress(TABLE.encode())[:-12]))


def test_an_opendocument_sheet(save):
    cells = (
        "".join(
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>' for cell in row
        )
        for row in (["text", "label"], ["a", "01"])
    )
    sheet = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="a">{sheet}</table:table></office:spreadsheet>',
    }
    assert fields(read(save("a.ods", zipped(members))), "text", "labels") == [("a", ("01",))]


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Text"], ["label", "text"], ["tax", "a"], [None, "b"], [None, "c"]):
        book.active.append(row)
    for cells in ("A1:B1", "A3:A4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert fields(read(tmp_path / "a.xlsx"), "text", "labels") == [("a", ("tax",)), ("b", ("tax",)), ("c", None)]


@pytest.mark.parametrize("options", [{}, {"text": "2", "label": "1"}, {"text": "2"}])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_table_with_no_header(save, options, separator):
    path = save("a.csv", "2,the first\n1,the second\n2,the third\n".replace(",", separator))
    expected = [("the first", ("2",)), ("the second", ("1",)), ("the third", ("2",))]
    assert fields(read(path, **options), "text", "labels") == expected
    assert len(read(path, labelled=False, **options)) == 3


def test_a_header_with_other_names_is_not_data(save):
    with pytest.raises(LongdocError, match="Its columns are: 'body', 'topic'"):
        read(save("a.csv", "body,topic\none,tax\ntwo,tax\n"))


def test_several_text_columns_and_a_models_own(save):
    path = save("a.csv", "title,body,text\nA,b,c\n,d,e\n")
    assert fields(read(path, labelled=False, text=["title", "body"]), "text") == [("A\n\nb",), ("d",)]
    assert fields(read(path, labelled=False, remembered={"text": "body"}), "text") == [("b",), ("d",)]
    assert fields(read(path, labelled=False, remembered={"text": "other", "id": "no"}), "text") == [("c",), ("e",)]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("row", ["It was due, said the court,tax", "It was due, however,tax"])
def test_a_text_cut_by_its_own_comma_is_refused(save, labelled, row):
    with pytest.raises(LongdocError, match=r"line 4.*end of its text"):
        read(save("a.csv", f"text,label,notes\na,tax,ok\nb, tax,\n{row}\n"), labelled)


@pytest.mark.parametrize(("other", "expected"), [("31/01/2024", "2023-03-04"), ("1/31/2024", "2023-04-03")])
def test_another_date_settles_the_order(save, other, expected):
    path = save("a.csv", f"text,label,filed\na,x,04.03.2023\nb,x,2024-01-20\nc,x,{other}\n")
    assert fields(read(path, date="filed"), "date") == [(expected,), ("2024-01-20",), ("2024-01-31",)]


def test_json_with_a_record_under_each_key_or_with_rows_apart_from_their_columns(save):
    assert read(save("a.json", json.dumps(dict(enumerate(RECORDS))))) == CLEAN
    assert read(save("a.json", json.dumps({"columns": HEADER, "index": [0, 1], "data": ROWS}))) == CLEAN


def test_a_table_in_parts(save, tmp_path):
    for number, row in enumerate(ROWS):
        save(f"a.parquet/part-{number}.parquet", as_table("parquet", [HEADER, row]))
    save("a.parquet/_SUCCESS", "")
    assert read(tmp_path / "a.parquet") == CLEAN


@pytest.mark.parametrize("names", [[".NET", "Go"], ["legal", "testing", "training"], ["bus", "test", "train"]])
def test_class_folders_with_misleading_names(save, tmp_path, names):
    for name in [*names, ".git", ".ipynb_checkpoints"]:
        save(f"{name}/10423", "words")
    assert fields(read(tmp_path), "labels", "split") == [((name,), None) for name in names]


def test_a_table_among_documents_hides_none_of_them(save, tmp_path):
    save("test.csv", "text\none\n")
    save("a.txt", "two")
    assert fields(read(tmp_path, labelled=False), "id", "text") == [("test.csv:1", "one"), ("a.txt", "two")]


def test_ids_are_unique(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("2023/a.txt", "2024/a.txt", "2024/b.txt"):
        save(name, "words")
    save("c.csv", "id,text\n7,a\n7,b\n")
    ids = [document.id for document in read(["2023", "2024", "c.csv"], labelled=False)]
    assert ids == ["2023/a.txt", "2024/a.txt", "b.txt", "7", "7#2"]


@pytest.mark.parametrize(
    ("name", "cause"), [("b.pdf", "as a PDF"), ("b.docx", "as a Word file"), ("b.doc", "Save"), ("b", "not text")]
)
def test_a_bad_file_costs_its_own_row(save, tmp_path, name, cause):
    for good in ("tax/a.txt", "tax/c.txt"):
        save(good, "words")
    save(f"tax/{name}", bytes(range(256)))
    _, bad, _ = read(tmp_path, labelled=False)
    assert (bad.id, bad.text) == (f"tax/{name}", "") and cause in bad.problem
    notes = []
    assert len(cleaned(read(tmp_path), False, notes.append)) == 2
    assert f"tax/{name}" in notes[0]


def test_a_bad_table_among_several_is_a_row_in_prediction_and_an_error_in_training(save):
    paths = [save("a.csv", TABLE), save("b.xlsx", "damaged")]
    assert [bool(document.problem) for document in read(paths, labelled=False)] == [False, False, True]
    with pytest.raises(LongdocError, match=r"b\.xlsx"):
        read(paths)


def test_a_locked_pdf(save):
    def locked(password):
        writer = pypdf.PdfWriter(clone_from=io.BytesIO(as_pdf("Open words")))
        writer.encrypt(password, "owner")
        writer.write(buffer := io.BytesIO())
        return save("a.pdf", buffer.getvalue())

    assert text_of(locked("")) == "Open words"
    assert "needs a password" in read(locked("secret"), labelled=False)[0].problem


def drawn(glyphs):
    """A PDF of these glyphs from left to right, each of which stands for one letter or more."""
    codes = {glyph: 32 if glyph == " " else 65 + number for number, glyph in enumerate(dict.fromkeys(glyphs))}
    pairs = " ".join(f"<{code:02x}> <{glyph.encode('utf-16-be').hex()}>" for glyph, code in codes.items())
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(as_pdf(bytes(map(codes.get, glyphs)).decode())))
    letters = DecodedStreamObject()
    letters.set_data(f"begincmap {len(codes)} beginbfchar {pairs} endbfchar endcmap".encode())
    font: DictionaryObject = writer.pages[0]["/Resources"]["/Font"]["/F"]
    font[NameObject("/ToUnicode")] = writer._add_object(letters)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("glyphs", "typed"),
    [
        (["o", "ﬃ", *"ce"], "office"),
        ([*"ﻢﻜﺣ"], "حكم"),
        (["ن", "لا", *"عإ"], "إعلان"),
        ([*".2023 ماع BBC News عقوم لاق"], "قال موقع BBC News عام 2023."),
        ([*"the word םולש means peace"], "the word שלום means peace"),
    ],
)
def test_a_pdf_gives_the_letters_that_were_typed(save, glyphs, typed):
    assert text_of(save("a.pdf", drawn(glyphs))) == typed


def test_a_strict_word_file(save):
    word = docx.Document()
    word.add_paragraph("One\ttwo")
    word.save(buffer := io.BytesIO())
    markup = zipfile.ZipFile(buffer).read("word/document.xml")
    strict = markup.replace(
        b"schemas.openxmlformats.org/wordprocessingml/2006", b"purl.oclc.org/ooxml/wordprocessingml"
    )
    assert text_of(save("a.docx", zipped({"word/document.xml": strict}))) == "One\ttwo"


def test_html_in_its_declared_encoding_and_with_cells_kept_apart(save):
    page = '<meta charset="windows-1251"><title>Суд</title><table><tr><td>a<br>b<td>c<br>d</table>' + "<b>" * 300 + "e"
    assert text_of(save("a.html", page.encode("cp1251"))).split() == ["Суд", *"abcde"]


@pytest.mark.parametrize(("subtype", "body"), [("plain", ARABIC), ("html", f"<p>{ARABIC}</p>")])
def test_an_email_is_its_subject_and_body(save, subtype, body):
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Café", "clerk@example.org"
    mail.set_content(body, subtype=subtype, charset="cp1256", cte="base64")
    mail.add_attachment(b"\0", "image", "png")
    assert text_of(save("a.eml", bytes(mail))) == f"Café\n\n{ARABIC}"


@pytest.mark.parametrize("content", [TABLE, as_table("jsonl", [HEADER, *ROWS]), as_table("json", [HEADER, *ROWS])])
def test_a_table_on_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert fields(read("-", labelled=False), "id", "text") == fields(CLEAN, "id", "text")


def test_a_document_on_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"One line,\nand another.")))
    assert fields(read("-", labelled=False), "id", "text") == [("stdin", "One line,\nand another.")]


def test_every_command_takes_the_same_options(tmp_path, tiny_encoder, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"title": "Case", "body": row["text"], "topic": row["label"], "text": "other"} for row in tiny.rows()]
    for name, half in (("a", rows[::2]), ("b", rows[1::2])):
        tiny.write_rows(tmp_path / f"{name}.jsonl", half)
    columns = ["dataset.text=[title,body]", "dataset.label=topic"]
    cli.main(["run", "method=linear", "dataset.path=[a.jsonl,b.jsonl]", *columns, "wandb.mode=disabled", "output=run"])
    options = ["a.jsonl", "b.jsonl", "--text", "title", "--text", "body", "--label", "topic", "--json"]
    capsys.readouterr()
    cli.main(["evaluate", "run", *options])
    assert json.loads(capsys.readouterr().out)["mistake_count"] == 0
    cli.main(["audit", *options, f"encoder.name={tiny_encoder}"])
    assert "labour" in capsys.readouterr().out


@pytest.mark.parametrize("essay", ["Text, context and more\nThis essay, in short.", '{"note": 1} was logged'])
def test_a_text_file_is_one_document_whatever_it_opens_with(save, essay):
    assert text_of(save("a.txt", essay)) == essay


def test_a_table_under_another_suffix(save):
    assert read(save("a.txt", as_table("tsv", [HEADER, *ROWS]).encode("utf-16"))) == CLEAN  # Excel's "Unicode text"
    assert read(save("a.jsonl", as_table("json", [HEADER, *ROWS]))) == CLEAN


@pytest.mark.parametrize(
    "text", ['<meta charset="iso-8859-1">Größe', "# coding: cp1251\nСуд", "a ~{<:Ky2;S{#,NpJ)l6HK!#~}", "é \ufffd"]
)
def test_utf8_is_read_as_utf8_whatever_it_says(save, text, caplog):
    assert text_of(save("a.txt", text)) == text
    assert not caplog.text


def test_a_table_that_breaks_off_among_several_keeps_its_rows_and_says_so(save):
    paths = [save("a.jsonl", '{"text": "one"}\n' * 25 + '{"text": "tw'), save("b.txt", "three")]
    *whole, broken, last = read(paths, labelled=False)
    assert len(whole) == 25 and "line 26" in broken.problem and last.text == "three"


def test_a_file_past_the_limit_in_an_archive_costs_its_own_row(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1000)
    large, small = read(save("a.zip", zipped({"a.txt": "a" * 200_000, "b.txt": "b"})), labelled=False)
    assert "too large" in large.problem and small.text == "b"


def test_a_model_reads_the_columns_that_it_was_trained_on(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"body": row["text"], "topic": row["label"], "text": "other"} for row in tiny.rows()]
    tiny.write_rows(tmp_path / "a.jsonl", rows)
    tiny.write_rows(tmp_path / "plain.jsonl", tiny.rows())
    columns = ["dataset.text=body", "dataset.label=topic"]
    cli.main(["run", "method=linear", "dataset.path=a.jsonl", *columns, "wandb.mode=disabled", "output=run"])

    def mistakes(*arguments):
        capsys.readouterr()
        cli.main(["evaluate", "run", *arguments, "--json"])
        return json.loads(capsys.readouterr().out)["mistake_count"]

    assert mistakes("a.jsonl") == mistakes("plain.jsonl") == 0 < mistakes("a.jsonl", "--text", "text")


@pytest.mark.parametrize(("as_json", "printed"), [(True, b'"\\u00e9"\n'), (False, b"\\xe9\n")])
def test_results_are_printed_where_the_terminal_knows_only_ascii(monkeypatch, as_json, printed):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    print_result("é", "é", as_json)
    assert terminal.buffer.getvalue() == printed
