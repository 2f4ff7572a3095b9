"""Evidence and the audit in scripts other than English's."""

import random
import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import yaml

from longdoc.data.audit import audit, format_audit
from longdoc.data.corpus import Corpus, Document, Task
from longdoc.data.words import WORDS
from longdoc.inference.sentences import PASSAGE_WORDS, Passages

# Filler, two clues, the space between words, and the end of a sentence. The Hindi clues differ only in vowel signs.
LANGUAGES = {
    "ar": ("المحكمة القرار اليوم المدينة الوزير الخبر الناس الطريق", "الضَّرِيبَة العُمَّال", " ", ". "),
    "hi": ("और शहर खबर आज अदालत लोग सड़क फ़ैसला", "दिल दाल", " ", "। "),
    "zh": ("法院 原告 被告 今天 城市 新闻 政府 银行", "税收 工资", "", "。"),
    "th": ("ศาล จำเลย เมือง ข่าว ถนน ตำรวจ บริษัท สัญญา", "ภาษี แรงงาน", "", " "),
    "tr": ("Mahkeme Karar Bugün Şehir Haber İnsanlar Yol Bakan", "Işık İşçi", " ", ". "),
}


def sentence(rng, language, clue=None):
    filler, _, space, stop = LANGUAGES[language]
    words = rng.choices(filler.split(), k=10)
    return space.join([*words[:7], clue, clue, words[-1]] if clue else words) + stop


def corpus_in(language, opening=False):
    rng, clues = random.Random(0), LANGUAGES[language][1].split()

    def document(number):
        clue = clues[number % 2]
        spelt = rng.choice([clue, unicodedata.normalize("NFD", clue), clue.upper()])
        text = "".join(sentence(rng, language) for _ in range(5)) + sentence(rng, language, spelt)
        return Document(str(number), clue + LANGUAGES[language][2] + text if opening else text, (clue,))

    documents = [document(number) for number in range(100)]
    return Corpus("news", Task(tuple(clues), language=language), documents[:60], documents[60:], [])


@pytest.mark.parametrize("language", LANGUAGES)
def test_evidence_is_whole_sentences_of_the_users_own_text(language):
    rng, clue = random.Random(0), LANGUAGES[language][1].split()[0]
    written = [sentence(rng, language, clue if 20 <= number < 25 else None) for number in range(40)]
    written = [unicodedata.normalize("NFD", one) for one in written]
    text = "\ufeff" + "".join(written)
    passages = Passages(text, [(0, len(text))], language)
    found = [text[start:end] for start, end in passages.sentences]
    assert [one.lstrip("\ufeff") for one in found] == [one.strip() for one in written]
    odds = np.array([WORDS.split(one).count(*WORDS.split(clue)) for one in found])
    start, end, _ = next(passages.ranked(odds))
    assert text[start:end] == "".join(written[20:25]).strip() and WORDS.count(text[start:end]) == PASSAGE_WORDS


@pytest.mark.parametrize("language", ["zh", "th"])
def test_text_with_no_stops_is_cut_between_words(language):
    words = random.Random(0).choices(LANGUAGES[language][0].split(), k=4 * PASSAGE_WORDS)
    text = "".join(words)
    found = [text[start:end] for start, end in Passages(text, [(0, len(text))], language).sentences]
    assert found == ["".join(words[first : first + PASSAGE_WORDS]) for first in range(0, len(words), PASSAGE_WORDS)]


def test_opening_marks_go_with_their_sentence_and_signs_alone_are_a_passage():
    written = ["¿Quién pagará las costas de este largo juicio ahora? ", "¡Nadie lo sabe con certeza en este tribunal!"]
    text = "".join(written)
    assert Passages(text, [(0, len(text))], "es").sentences == [(0, len(written[0]) - 1), (len(written[0]), len(text))]
    assert Passages(" 👍! 👍 ", [(0, 6)], "en").sentences == [(1, 5)]


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_audit_counts_words_and_finds_the_signal(language):
    result = audit(corpus_in(language), None)
    assert (result.lengths.words.shortest, result.lengths.words.longest) == (60, 60)
    scores = {probe.name: probe.macro_f1 for probe in result.probes.signal}
    assert scores["end"] == scores["whole text"] == 1 and scores["start"] < 0.75
    assert "60 train, 40 validation" in format_audit(result)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_audit_names_a_whole_first_word_as_a_shortcut(language):
    [first] = [
        probe for probe in audit(corpus_in(language, True), None).probes.shortcuts if probe.name == "first token"
    ]
    assert first.flagged and first.cues == {clue: WORDS.split(clue) for clue in LANGUAGES[language][1].split()}


def test_the_audits_advice_names_keys_that_exist():
    corpus = corpus_in("tr")
    corpus.train[:] = [corpus.train[0], *corpus.train[1::2]]
    keys = re.findall(r"(\w+)\.(\w+)=", " ".join(audit(corpus, None).findings))
    config = yaml.safe_load((Path(__file__).parents[1] / "conf" / "config.yaml").read_text(encoding="utf-8"))
    assert keys and all(key in config[section] for section, key in keys)
