import csv
import io
import json
import random
import sys
import tracemalloc
import zipfile
from datetime import datetime
from types import SimpleNamespace

import docx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from longdoc.data.corpus import Document
from longdoc.data.readers import ReadOptions, read_documents
from longdoc.data.readers import files as limits
from longdoc.data.readers.files import decode
from longdoc.data.text import MAX_CHARACTERS
from longdoc.errors import LongdocError

HEADER = ["id", "text", "label"]
ROWS = [["007", 'The café said "no", then left;\nit didn’t pay.', "01"], ["8", "Notice was not given", "NA"]]
CLEAN = [Document(identifier, text, (label,)) for identifier, text, label in ROWS]
ARABIC = "قررت المحكمة رفض الدعوى وإلزام المدعي بالمصاريف"


def read(source, labelled=True, **options):
    return list(read_documents(source, ReadOptions(**options), labelled=labelled))


def as_csv(rows, **style):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **style}).writerows(rows)
    return buffer.getvalue()


def as_workbook(**sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


def as_pdf(*pages):
    writer, buffer = pypdf.PdfWriter(), io.BytesIO()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F"): DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})}
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        page.replace_contents(content)
    writer.write(buffer)
    return buffer.getvalue()


def as_table(suffix, rows):
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if suffix == "xlsx":
        return as_workbook(cases=rows)
    if suffix == "parquet":
        buffer = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(records), buffer)
        return buffer.getvalue()
    if suffix == "json":
        return json.dumps(records, indent=1)
    if suffix == "jsonl":
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    return as_csv(rows, delimiter="\t" if suffix == "tsv" else ",")


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_every_format_gives_the_same_documents(save, suffix, caplog):
    assert read(save(f"قضايا.{suffix.upper()}", as_table(suffix, [HEADER, *ROWS]))) == CLEAN
    assert not caplog.text


TABLE = as_csv([HEADER, *ROWS])
AS_SAVED = {
    "semicolons": as_csv([HEADER, *ROWS], delimiter=";"),
    "tabs": as_csv([HEADER, *ROWS], delimiter="\t"),
    "all quoted": as_csv([HEADER, *ROWS], delimiter=";", quoting=csv.QUOTE_ALL),
    "spaces after commas": as_csv([HEADER, *ROWS], delimiter="\1").replace("\1", ", "),
    "bom": TABLE.encode("utf-8-sig"),
    "utf-16": TABLE.encode("utf-16"),
    "utf-16 with no mark": TABLE.encode("utf-16-le"),
    "utf-32": TABLE.encode("utf-32"),
    "cp1252": TABLE.encode("cp1252"),
    "crlf": TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "header": as_csv([["ID", " Text\xa0", "\u200fLABEL "], *ROWS]),
    "empty rows": as_csv([[], HEADER, [], ROWS[0], ["", " ", ""], ROWS[1], []]),
    "title": "Cases, text and more\nExported today\n\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "padded title": as_csv([["Text", "", ""], HEADER, *ROWS]),
    "sep line": "sep=;\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "trailing separators": as_csv([HEADER, *([*row, ""] for row in ROWS)]),
    "joined files": as_csv([HEADER, ROWS[0], HEADER, ROWS[1]]),
}


@pytest.mark.parametrize("variant", AS_SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(save, variant):
    assert read(save("cases.csv", AS_SAVED[variant])) == CLEAN


@pytest.mark.parametrize("seed", range(30))
def test_random_cells_survive_any_separator_and_encoding(save, seed):
    chance = random.Random(seed)
    pieces = [*"ab ,;|\t\n\"'\\=é\u2028😀", "نص", "text", "label"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(chance.randint(1, 6))]
    order = chance.choice([1, -1])
    rows = [row[::order] for row in [["text", "label"], *([text, "x"] for text in texts)]]
    table = as_csv(rows, delimiter=chance.choice(",;\t|"), quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
    path = save("random.csv", table.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
    assert [document.text for document in read(path)] == texts
    assert [document.text for document in read(path, labelled=False)] == texts
    assert [document.text for document in read(save("random.jsonl", as_table("jsonl", rows)))] == texts


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ARABIC, "cp1256"),
        ("رياضة", "cp1256"),
        ("Суд постановил взыскать налог и пени с ответчика.", "cp1251"),
        ("Суд постановил взыскать налог и пени с ответчика.", "koi8-r"),
        ("Soud rozhodl, že společnost musí zaplatit dlužnou daň včetně úroků.", "cp1250"),
        ("Το δικαστήριο αποφάσισε ότι η εταιρεία οφείλει φόρο.", "cp1253"),
        ("裁判所は会社に税金の支払いを命じた。", "cp932"),
        ("法院判决该公司必须补缴税款及滞纳金。", "gbk"),
        ("Der Bürger zahlt für die Straße", "cp1252"),
        ("Él pagó € 5 a la señora", "cp1252"),
        ("It’s “fine”", "cp1252"),
        ("The court heard it. " * 80_000 + "It’s a café.", "cp1252"),
    ],
    ids=range(12),
)
def test_code_pages_are_guessed_with_a_notice(text, encoding, caplog):
    assert decode(text.encode(encoding), "old.txt") == text
    assert "old.txt is not UTF-8" in caplog.text


def test_a_named_encoding_is_used():
    assert decode("Суд".encode("cp1251"), "a.txt", "cp1251") == "Суд"
    assert decode("Суд".encode("utf-8-sig"), "a.txt", "cp1251") == "Суд"


def test_an_unquoted_tsv_keeps_its_quotes_and_its_rows(save):
    texts = ['"Stop, he said', "plain", 'and left"', '"Yes" or "no"']
    path = save("raw.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts))
    assert [document.text for document in read(path)] == texts


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "Export\nbody;topic\nx;y\n", {}, "no column 'text'. Its columns are: 'body', 'topic'.*dataset.text="),
        ("a.csv", 'body\n"one, two"\n', {"labelled": False}, "Its columns are: 'body'. "),
        ("a.csv", "kind,body\ntext,hello\nimage,x\n", {"labelled": False}, "Its columns are: 'kind', 'body'"),
        ("a.csv", TABLE, {"group": "matter"}, "no column 'matter'"),
        ("a.jsonl", '{"body": "x", "label": 1}', {}, "Its columns are: 'body', 'label'"),
        ("a.csv", "text,Text,label\na,b,c\n", {}, "2 columns called 'text'"),
        ("a.csv", 'text,label\n"a\nb",x\none, two,x\n', {}, "header has 2 fields, but .*line 4 has 3"),
        ("a.csv", "text,label\nbroken\nline,x\n", {}, "line 2 has 1. Put"),
        ("a.csv", 'text,label\na,x\n"open,x\nb,y\n', {}, "line 3 has unbalanced quotes"),
        ("a.csv", "text,label\na,tax|labour\n", {}, "line 2.*multilabel=true"),
        ("a.csv", 'text,label\na,"[tax, labour]"\n', {}, "looks like a list"),
        ("a.jsonl", '{"text": "a", "label": [0, 1, 0]}\n{"text": "b", "label": [1]}', {}, "zeros and ones"),
        ("a.csv", "text,label,split\na,x,holdout\n", {}, "'holdout'. Use train"),
        ("a.csv", TABLE, {"separator": "::"}, "cannot be a separator"),
        ("a.csv", TABLE, {"encoding": "klingon"}, "no encoding called klingon"),
        ("a.csv", TABLE.encode("cp1252"), {"encoding": "utf-8"}, "not valid utf-8"),
        ("a.csv", f"text,label\n{ARABIC * 30},x".encode() + b"\xff\n", {}, "damaged bytes"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b', {}, "line 2 is not valid JSON"),
        ("a.jsonl", '{"text": "a", "text": "b"}', {}, "a key twice"),
        ("a.jsonl", '{"text": {"a": 1}, "label": 1}', {}, "one value is expected"),
        ("a.json", '["a", "b"]', {}, "record 1 is not an object"),
        ("a.json", "[" * 500_000, {}, "cannot be read"),
        ("a.xlsx", TABLE, {}, "cannot be read as a workbook"),
        ("a.parquet", TABLE, {}, "cannot be read as Parquet"),
        ("a.sav", TABLE, {}, "Save a table as .csv"),
        ("a.txt", "words", {}, "one document with no label"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_unclear_input_gets_a_message_that_names_the_cause(save, name, content, options, message):
    with pytest.raises(LongdocError, match=message):
        read(save(name, content), **options)


@pytest.mark.parametrize(
    ("cell", "multilabel", "labels", "listed"),
    [
        (" Tax", False, (" Tax",), False),
        (1.50, False, ("1.5",), False),
        (True, False, ("true",), False),
        (" ", False, None, False),
        (float("nan"), False, None, False),
        (None, True, (), False),
        ("tax | labour|", True, ("tax", "labour"), False),
        ([], False, (), True),
        ([3, "a|b"], False, ("3", "a|b"), True),
        ("['tax', \"it's\"]", False, ("tax", "it's"), True),
        ("['tax' 'labour']", True, ("tax", "labour"), True),
        (json.dumps(["ضريبة", 3]), False, ("ضريبة", "3"), True),
    ],
)
def test_labels(save, cell, multilabel, labels, listed):
    [document] = read(save("a.jsonl", json.dumps({"text": "a", "label": cell})), multilabel=multilabel)
    assert (document.labels, document.listed) == (labels, listed)


def test_whole_numbers_are_not_written_as_decimals(save):
    path = save("a.parquet", as_table("parquet", [HEADER, [7.0, "a", 1.0], [8.0, "b", None]]))
    assert read(path) == [Document("7", "a", ("1",)), Document("8", "b")]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-02-03", "2024-02-03"),
        ("2024/2/3", "2024-02-03"),
        ("20240203", "2024-02-03"),
        ("٢٠٢٤-٠٢-٠٣", "2024-02-03"),
        ("3 Feb 2024", "2024-02-03"),
        ("25/01/2024", "2024-01-25"),
        ("2024", "2024-01-01"),
        ("2024-02-03T01:30:00+03:00", "2024-02-02T22:30:00"),
        ("", None),
    ],
)
def test_dates(save, cell, expected):
    assert read(save("a.csv", f"text,label,filed\na,x,{cell}\n"), date="filed")[0].date == expected


@pytest.mark.parametrize(
    ("cell", "cause"), [("01/02/2024", "ambiguous"), ("1/2/24", "no year"), ("2024-13-45", "a date is expected")]
)
def test_unclear_dates_are_refused(save, cell, cause):
    with pytest.raises(LongdocError, match=f"line 2.*{cause}"):
        read(save("a.csv", f"text,label,filed\na,x,{cell}\n"), date="filed")


def test_named_columns_splits_and_made_up_ids(save):
    path = save("a.csv", "Title\nالنص,topic,Split,matter\na,x,DEV,m1\n\n,,Test,\n")
    assert read(path, text="النص", label="topic", group="matter") == [
        Document("a.csv:1", "a", ("x",), "validation", "m1"),
        Document("a.csv:2", "", None, "test"),
    ]


def test_prediction_has_one_document_a_row_and_ignores_other_columns(save):
    assert [document.text for document in read(save("a.csv", 'text\na\n""\n\nb\n'), labelled=False)] == ["a", "", "b"]
    lines = '{"text": ["one", "two"], "label": "a|b", "split": "new"}\n{"text": null}\n\n{}\n{"text": "\\ud800"}'
    assert read(save("a.jsonl", lines), labelled=False) == [
        Document(f"a.jsonl:{row}", text) for row, text in enumerate(["one\n\ntwo", "", "", "\ufffd"], start=1)
    ]


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"version": 1, "data": RECORDS}),
        json.dumps({key: [record[key] for record in RECORDS] for key in HEADER}),
        json.dumps({key: {row: record[key] for row, record in enumerate(RECORDS)} for key in HEADER}),
        "\ufeff" + as_table("jsonl", [HEADER, *ROWS]),
    ],
    ids=["wrapped", "columns", "pandas", "lines"],
)
def test_shapes_of_json(save, content):
    assert read(save("a.json", content)) == CLEAN


def test_lists_and_sheets_named_after_splits(save):
    lists = save("a.json", json.dumps({"train": RECORDS[:1], "dev": RECORDS[1:]}))
    sheets = save("a.xlsx", as_workbook(Train=[HEADER, ROWS[0]], dev=[HEADER, ROWS[1]]))
    for path in (lists, sheets):
        assert [(document.id, document.split) for document in read(path)] == [("007", "train"), ("8", "validation")]


def test_workbooks(save, caplog):
    rows = [["Cases"], [], ["Text", "Label", "Filed"], ["a" * 32_767, 1, datetime(2024, 2, 3)], [], ["b", 2.5]]
    documents = read(save("a.xlsx", as_workbook(notes=[["Read me"]], cases=rows)), date="filed")
    assert [(document.labels, document.date) for document in documents] == [(("1",), "2024-02-03"), (("2.5",), None)]
    assert all(notice in caplog.text for notice in ("'notes'", "'Cases'", "row 4 fills"))

    path = save("b.xlsx", as_workbook(old=[HEADER, ["1", "a", "#N/A"]], new=[HEADER, *ROWS]))
    assert read(path, sheet="New") == CLEAN
    for sheet, message in [
        (None, "several sheets"),
        ("x", "no such sheet.*'old', 'new'"),
        ("old", "row 2.*error #N/A"),
    ]:
        with pytest.raises(LongdocError, match=message):
            read(path, sheet=sheet)


def test_a_folder_with_a_table_for_each_split(save, tmp_path, caplog):
    for name in ("test.csv", "cases_dev.csv", "train-00000-of-00002.csv", "train-00001-of-00002.csv", "train_old.csv"):
        save(name, "text,label\na,x\n")
    documents = read(tmp_path)
    assert [document.split for document in documents] == ["train", "train", "validation", "test"]
    assert len({document.id for document in documents}) == 4
    assert "train_old.csv" in caplog.text
    save("test.jsonl", "")
    with pytest.raises(LongdocError, match="two tables for the test split"):
        read(tmp_path)


def test_a_folder_for_each_class(save, tmp_path, caplog):
    word = docx.Document()
    word.add_paragraph("Before")
    word.add_table(1, 1).cell(0, 0).text = "Inside"
    word.add_paragraph("After")
    word.save(save("train/e.docx", ""))
    save("bus/a.txt", ARABIC.encode("utf-16"))
    save("bus/2024/b.md", "# Title\r\n")
    save("bus/c.html", "<style>p{}</style><h1>Ti<b>tle</b></h1>a &amp;\n b<br>c<script>x()</script><!-- no -->")
    save("train/d.pdf", as_pdf("First", "", "Last"))
    save("train/scan.pdf", as_pdf(""))
    for name in ("README.md", "bus/photo.png", "bus/.DS_Store"):
        save(name, "x")
    (tmp_path / "bus/loop").symlink_to(tmp_path)
    *documents, scan = read(tmp_path)
    assert "run OCR" in scan.problem
    assert documents == [
        Document("bus/2024/b.md", "# Title\n", ("bus",)),
        Document("bus/a.txt", ARABIC, ("bus",)),
        Document("bus/c.html", "Title\n\na & b\nc", ("bus",)),
        Document("train/d.pdf", "First\n\nLast", ("train",)),
        Document("train/e.docx", "Before\n\nInside\n\nAfter", ("train",)),
    ]
    assert all(notice in caplog.text for notice in ("README.md", "photo.png", "1 of its 3"))
    with pytest.raises(LongdocError, match="names a column"):
        read(tmp_path, group="matter")


def test_class_folders_under_split_folders(save, tmp_path):
    save("Train/tax/a.txt", "a")
    save("val/tax/a.txt", "b")
    assert read(tmp_path) == [
        Document("Train/tax/a.txt", "a", ("tax",), "train"),
        Document("val/tax/a.txt", "b", ("tax",), "validation"),
    ]


def test_unlabelled_files(save, tmp_path):
    path = save("a.txt", "one")
    with pytest.raises(LongdocError, match="a folder for each class"):
        read(tmp_path)
    save("more/b.txt", "")
    assert read(tmp_path, labelled=False) == [Document("a.txt", "one"), Document("more/b.txt", "")]
    assert read(path, labelled=False) == [Document("a.txt", "one")]


def test_a_book_in_a_cell_is_read_and_a_text_past_the_limit_is_refused(save):
    assert len(read(save("a.csv", f"text,label\n{'a' * 3_000_000},x\n"))[0].text) == 3_000_000
    for name in ("a.csv", "a.txt"):
        with pytest.raises(LongdocError, match=f"{MAX_CHARACTERS:,}"):
            read(save(name, "text\n" + "a" * (MAX_CHARACTERS + 1)), labelled=False)


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx"])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("document.xml", " " * 200_000)
    with pytest.raises(LongdocError, match="unpacks to 200,000 bytes"):
        read(tmp_path / name, labelled=False)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_memory_does_not_grow_with_the_rows(save, suffix):
    peaks = []
    for count in (300, 1200):
        path = save(
            f"a.{suffix}", as_table(suffix, [["text"], *([f"{row} " + "word " * 2000] for row in range(count))])
        )
        tracemalloc.start()
        assert sum(1 for _ in read_documents(path, ReadOptions(), labelled=False)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from datasets import ClassLabel, Dataset, Features, List, Value

    topics = ClassLabel(names=["tax", "labour"])
    features = Features({"text": Value("string"), "label": topics, "topics": List(topics)})
    table = Dataset.from_dict({"text": ["a", "b"], "label": [1, -1], "topics": [[0, 1], []]}, features)

    def load_dataset(name, subset):
        if (name, subset) != ("court/cases", "en"):
            raise FileNotFoundError("no such data set")
        return {"dev": table, "unsupervised": table}

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    monkeypatch.chdir(tmp_path)


def test_a_hub_data_set_gives_the_names_of_its_classes(hub, caplog):
    assert read("hf:court/cases", subset="en") == [
        Document("court/cases:1", "a", ("labour",), "validation"),
        Document("court/cases:2", "b", None, "validation"),
    ]
    assert "'unsupervised'" in caplog.text
    assert [document.labels for document in read("hf:court/cases", subset="en", label="topics")] == [
        ("tax", "labour"),
        (),
    ]
    with pytest.raises(LongdocError, match="Its columns are: 'text', 'label', 'topics'"):
        read("hf:court/cases", subset="en", text="body", label="class")
    with pytest.raises(LongdocError, match=r"could not be loaded.*no such data set"):
        read("hf:court/typo")
    with pytest.raises(LongdocError, match=r"court/cases was not found.*write hf:court/cases"):
        read("court/cases", subset="en")


@pytest.mark.parametrize("source", ["cases", "court/cases.csv", "./court/cases", "data/cases", "a/b/c", "~nobody.csv"])
def test_a_mistyped_path_is_not_looked_for_on_the_hub(hub, tmp_path, source):
    (tmp_path / "data").mkdir()
    with pytest.raises(LongdocError) as caught:
        read(source)
    assert str(caught.value) == f"{source} was not found."
