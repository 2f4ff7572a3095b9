"""Every loader, through its YAML file, on small files written here in the publisher's format."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from pyarrow import parquet

from longdoc import run
from longdoc.data.corpora import demo, newsgroups, sources
from longdoc.data.corpora.ecthr import facts
from longdoc.data.corpus import SPLITS
from longdoc.data.loading import load_corpus
from longdoc.errors import LongdocError

CONF = Path(__file__).parents[1] / "conf" / "dataset"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LONGDOC_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def load(name, **overrides):
    settings = {}
    for file in ("base", name):
        settings |= yaml.safe_load((CONF / f"{file}.yaml").read_text())
    assert (settings.pop("defaults"), settings["name"]) == (["base", "_self_"], name)
    del settings["sizes"]
    if "url" in settings:
        settings["url"] = None  # never the real address
    return load_corpus(settings | overrides)


def by_id(corpus):
    return {document.id: document for split in SPLITS for document in getattr(corpus, split)}


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(encoding))
    return str(path)


def write_rows(path, numbers, **fields):
    rows = [{"id": n, "text": f"report {n}", "label": n % 2} | fields for n in numbers]
    return write(path, "\n".join(map(json.dumps, rows)))


def write_cases(data):
    for folder in ("EN_train", "EN_dev", "EN_test"):
        for n, violated in enumerate([[], ["6"], ["6", "3"], ["3", "34"], ["6"]]):
            for suffix, number in (("", "5."), ("_Anon", "CARDINAL .")):
                case = {
                    "ITEMID": f"{folder}-{n}",
                    "TEXT": [f"{number} Facts of {folder}{suffix} {n}.", f"{number} More."],
                    "CONCLUSION": "Violation",
                    "VIOLATED_ARTICLES": violated,
                    "VIOLATED_PARAGRAPHS": [],
                    "VIOLATED_BULLETPOINTS": [],
                }
                write(data / "ECHR_Dataset" / f"{folder}{suffix}" / f"{n}.json", json.dumps(case))
    for junk in ("EN_train/0.json.bak", "__MACOSX/EN_train/._0.json"):
        write(data / "ECHR_Dataset" / junk, "not a case")


@pytest.mark.parametrize("packing", [None, "zip", "gztar", "xztar"])
def test_ecthr_reads_the_facts_alone_from_a_folder_or_an_archive(data, packing):
    write_cases(data)
    if packing:
        shutil.make_archive(data / "ECHR_Dataset", packing, data, "ECHR_Dataset")
        shutil.rmtree(data / "ECHR_Dataset")
    corpus = load("ecthr")
    assert [document.id for document in corpus.validation] == [f"EN_dev-{n}" for n in range(5)]
    assert [document.labels for document in corpus.test] == [("no_violation",)] + [("violation",)] * 4
    assert corpus.train[0].text == "Facts of EN_train 0.\n\nMore."
    assert corpus.notes == []


def test_the_other_editions_of_ecthr(data):
    write_cases(data)
    assert load("ecthr_anon").train[0].text == "Facts of EN_train_Anon 0.\n\nMore."
    numbered = load("ecthr", keep_paragraph_numbers=True)
    assert numbered.train[0].text.startswith("5. Facts") and "give the label away" in numbered.notes[0]
    articles = load("ecthr_articles", top_articles=2)
    assert (articles.task.classes, articles.task.multilabel, articles.task.none_class) == (("3", "6"), True, True)
    assert [set(document.labels) for document in articles.test] == [set(), {"6"}, {"3", "6"}, {"3"}, {"6"}]


@pytest.mark.parametrize(
    "number", ["7. ", "112.", "7 ", " 7.\xa0 ", "4.1. ", "4.1 ", "7. 1. ", "CARDINAL . NORP ", "DATE . ", "CARDINAL "]
)
def test_each_form_of_paragraph_number_is_dropped(number):
    assert facts([f"{number}The court sat.", "8."], keep_paragraph_numbers=False) == "The court sat."


@pytest.mark.parametrize(
    "paragraph", ["9 May was a holiday.", "30 men left.", "1.5 km away", "12.11.2004. Arrest", "DATE ... came", "ORG X"]
)
def test_numbers_that_belong_to_the_text_stay(paragraph):
    assert facts([paragraph], keep_paragraph_numbers=False) == paragraph


def test_newsgroups_are_decoded_and_parsed_once_until_a_file_changes(data, monkeypatch):
    for n in range(12):
        write(data / "20news-18828" / f"sci.{n % 2}" / str(n), f"Subject: café {n}", "cp1252" if n else "utf-8")
    first = load("newsgroups")
    assert {document.text for document in by_id(first).values()} == {f"Subject: café {n}" for n in range(12)}
    with monkeypatch.context() as patch:
        patch.setattr(newsgroups, "members", None)
        assert load("newsgroups") == first
    write(data / "20news-18828" / "sci.0" / "0", "Edited")
    assert by_id(load("newsgroups"))["sci.0/0"].text == "Edited"


def test_damaged_and_foreign_sources_are_named(data):
    write(data / "20news-18828.tar.gz", "not an archive")
    with pytest.raises(LongdocError, match=r"20news-18828\.tar\.gz cannot be read"):
        load("newsgroups")
    write(data / "ECHR_Dataset" / "README", "nothing else")
    with pytest.raises(LongdocError, match="holds no documents"):
        load("ecthr")
    write(data / "ECHR_Dataset" / "EN_dev" / "broken.json", "{}")
    with pytest.raises(LongdocError, match=r"broken\.json .* not an ECHR case"):
        load("ecthr")


def test_a_damaged_cache_says_how_to_clear_it(data):
    write_cases(data)
    load("ecthr")
    next(sources.cache_folder("corpora").glob("*.arrow")).write_bytes(b"damaged")
    with pytest.raises(LongdocError, match="longdoc cache clear"):
        load("ecthr")


def test_arabic_news_is_cleaned_and_merged(data):
    articles = [(("sport", "middleEast")[n % 2], f"خبر رقم {n} & <غير مغلق") for n in range(12)]
    articles += [articles[0], ("sport", "نص في بابين"), ("economy", "نص في بابين"), ("sport", "قصير جدا")]
    for n, (category, body) in enumerate(articles):
        content = f"<DOC><CAT>{category}</CAT><TEXT>\n{body}\n</TEXT></DOC>"
        write(data / "antcorpus.multisource.data" / "BBC" / category / f"{n:02}.txt", content)
    corpus = load("arabic_news", min_words=3)
    assert sorted(d.text for d in by_id(corpus).values()) == sorted(body for _, body in articles[:12])
    assert (corpus.task.classes, corpus.task.language) == (("middle_east", "sports"), "ar")
    assert "2 repeats, 1 texts filed under more than one class, and 1 of under 3 words" in corpus.notes[1]

    write(data / "Khaleej-2004" / "Local News" / "1.html", "خبر محلي قديم", "cp1256")
    write(data / "mine" / "religion" / "articles" / "1.html", "مقال في الدين")
    merged = load("arabic_news", min_words=3, watan=str(data / "mine"))
    assert {("خبر محلي قديم", "local"), ("مقال في الدين", "religion")} < {(d.text, *d.labels) for d in merged.train}
    assert sum("authorisation" in note for note in merged.notes) == 2


def write_lexglue(data, task, **columns):
    (data / "lex_glue" / task).mkdir(parents=True, exist_ok=True)
    for split in SPLITS:
        parquet.write_table(pa.table(columns), data / "lex_glue" / task / f"{split}-00000-of-00001.parquet")


@pytest.mark.parametrize("task", ["ecthr_a", "ecthr_b"])
def test_lexglue_ecthr_names_articles_and_keeps_cases_with_none(data, task):
    write_lexglue(data, task, text=[["1. One.", "2. Two."], ["B"], ["C"]], labels=[[0, 9], [], [6]])
    corpus = load(f"lexglue_{task}")
    assert [document.labels for document in corpus.test] == [("2", "P1-1"), (), ("10",)]
    assert corpus.task.none_class and corpus.train[0].text == "1. One.\n\n2. Two."
    assert load(f"lexglue_{task}", keep_paragraph_numbers=False).train[0].text == "One.\n\nTwo."


def test_scotus_numbers_its_classes_from_one(data):
    with pytest.raises(LongdocError, match=r"lex_glue/scotus/train-00000-of-00001\.parquet"):
        load("scotus")
    write_lexglue(data, "scotus", text=["A", "B", "C"], label=[12, 0, 1])
    assert load("scotus").task.classes == ("1", "2", "13")
    write_lexglue(data, "scotus", text=["A"], label=[-1])
    with pytest.raises(LongdocError, match="label id -1"):
        load("scotus")
    write_lexglue(data, "scotus", text=["A"])
    with pytest.raises(LongdocError, match="not a LexGLUE file"):
        load("scotus")


def test_case2022_is_read_from_the_users_copy(data):
    with pytest.raises(LongdocError, match=r"signed.*dataset\.path"):
        load("case2022")
    write_rows(data / "case2022.json", range(20))
    corpus = load("case2022")
    assert (corpus.task.classes, set(by_id(corpus))) == (("0", "1"), set(map(str, range(20))))


def test_mawdoo3_loses_each_opening(data):
    for n in range(12):
        text = f"تعريف الموضوع. مقدمة\n\nالمتن {n}" if n else "تعريف الموضوع. المتن 0"
        write(data / "mawdoo3" / ("صحة", "فن")[n % 2] / f"{n}.txt", text)
    assert {d.text for d in by_id(load("mawdoo3")).values()} == {f"المتن {n}" for n in range(12)}
    assert all(d.text.startswith("تعريف") for d in by_id(load("mawdoo3", keep_opening=True)).values())


def test_files_takes_one_source_or_one_for_each_split(data):
    with pytest.raises(LongdocError, match=r"dataset\.path is required"):
        load("files")
    train, test = write_rows(data / "a.jsonl", range(20)), write_rows(data / "b.jsonl", range(20, 24))
    corpus = load("files", path=train, test_path=test)
    assert [document.id for document in corpus.test] == ["20", "21", "22", "23"]
    assert (len(corpus.train), len(corpus.validation)) == (18, 2)

    rows = "".join(f"case {n},{('tax', 'tax|labour')[n % 2]},{2000 + n}-01-01\n" for n in range(20))
    path = write(data / "c.csv", "body,2024,filed\n" + rows)
    corpus = load("files", path=path, text="body", label=2024, date="filed", multilabel=True)
    assert corpus.task.classes == ("labour", "tax")
    assert [document.text for document in corpus.test] == [f"case {n}" for n in range(16, 20)]


def test_the_demo_is_seeded_and_only_its_clues_tell_the_classes_apart():
    corpus, spans = load("demo"), demo.clue_spans()
    assert corpus == load("demo") != load("demo", seed=1)
    assert "synthetic" in corpus.notes[0]
    filler = {label: set() for label in corpus.task.classes}
    late = []
    for document in by_id(corpus).values():
        start, end = spans[document.id]
        assert 550 <= len(document.text.split()) <= 700
        assert document.text[start:end].count(".") == 1 and document.text[end - 1] == "."
        filler[document.labels[0]].update((document.text[:start] + document.text[end:]).split())
        late.append(len(document.text[:start].split()) > 430)  # about 512 word pieces
    assert len({frozenset(words) for words in filler.values()}) == 1
    assert 0.3 < sum(late) / len(late) < 0.5


def test_counting_words_learns_most_of_the_demo_but_not_all(tmp_path):
    run.main(["dataset=demo", "method=linear", "wandb.mode=disabled", f"output={tmp_path}"])
    assert 0.6 < json.loads((tmp_path / "result.json").read_bytes())["test"]["macro_f1"] < 0.95


def test_cuad_joins_its_table_to_files_whose_names_differ(data):
    names = [f"ACME_{n:02}-Supply Agreement of two parties" for n in range(12)]
    header = "Filename,Parties,Parties-Answer,Most Favored Nation,Most Favored Nation-Answer,Insurance,Insurance-Answer"
    answers = ["Yes", "No"]
    rows = [f"{name.upper()}.PDF,[],Yes,[],{answers[n % 2]},[],{answers[n % 3 > 0]}" for n, name in enumerate(names)]
    write(data / "CUAD_v1/master_clauses.csv", "\n".join([header, *rows]))
    for n, name in enumerate(names):
        write(data / "CUAD_v1/full_contract_txt" / f"{name[:-5] if n == 3 else name}.txt", f"Contract {n}")
    labels = {document.text: document.labels for document in by_id(load("cuad")).values()}
    assert [labels[f"Contract {n}"] for n in range(4)] == [
        ("Most Favored Nation", "Insurance"),
        (),
        ("Most Favored Nation",),
        ("Insurance",),
    ]


def test_codiesp_takes_the_categories_that_most_training_cases_have(data):
    codes = {"train": ["r52 i10.1 i10.2", "i10 r52.9", "r52 k65"], "dev": ["k65 i10"], "test": ["k65", "k65.1 r52"]}
    for split, cases in codes.items():
        folder = data / "final_dataset_v4_to_publish" / split
        lines = [f"{split}{n}\t{code}" for n, case in enumerate(cases) for code in case.split()]
        write(folder / f"{split}D.tsv", "\n".join(lines))
        for n in range(len(cases)):
            write(folder / "text_files" / f"{split}{n}.txt", f"Varón {split} {n}")
    corpus = load("codiesp", top_categories=2)
    assert corpus.task.classes == ("I10", "R52") and len(corpus.validation) == 1
    assert [(document.id, document.labels) for document in corpus.test] == [("test0", ()), ("test1", ("R52",))]


def test_movie_reviews_keep_their_published_folds(data):
    for folder in ("pos", "neg"):
        for n in range(0, 1000, 50):
            write(data / "review_polarity/txt_sentoken" / folder / f"cv{n:03}_77.txt", f"{folder} review {n}")
    documents = by_id(load("movie_reviews"))
    folded = {document.id: document.fold for document in load("movie_reviews", folds=10).test}
    assert documents["neg/cv350_77"].labels == ("negative",) and len(folded) == 40
    assert all(fold == int(name[6]) for name, fold in folded.items())
