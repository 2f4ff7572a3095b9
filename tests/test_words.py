import random
import re
import subprocess
import sys
import unicodedata

import pytest
from pydantic import ValidationError

from longdoc.data.text import ARABIC_MARKS
from longdoc.data.words import WORDS, WordRules

SENTENCES = {
    "The court didn't award 1,250.50 euros (well-founded).": "the court didn't award 1,250.50 euros well founded",
    "snake_case _a_ 'b' end.Next": "snake_case a b end next",
    "L’homme qu'il a vu": "l homme qu il a vu",
    "अदालत ने किताबें लौटाईं।": "अदालत ने किताबें लौटाईं",
    "আদালত রায় দিয়েছে।": "আদালত রায় দিয়েছে",
    "قَضَتِ المحكمـــة، بالبراءة؟": "قضت المحكمة بالبراءة",
    "İSTANBUL'DA IŞIK ışık": "istanbul'da işik işik",
    "法院驳回了原告的请求。": "法院 驳回 了 原告 的 请求",
    "私は東京でコンピューターを使う": "私 は 東京 で コンピューター を 使う",
    "ศาลพิพากษายกฟ้องจำเลย": "ศาล พิพากษา ยกฟ้อง จำเลย",
    "😀𠮷 GDP增长 ❤️ — ____": "𠮷 gdp 增长",
}
FORMAT_1 = WordRules(
    normalization="lowercase",
    letters=r"[\p{L}\p{N}_]",
    joints=None,
    unspaced=r"[\u3040-\u30ff\u3400-\u9fff]",
    unspaced_words="characters",
    counting="spaces",
)


@pytest.mark.parametrize(("text", "words"), SENTENCES.items())
def test_words_are_whole_and_their_offsets_point_into_the_text(text, words):
    expected = unicodedata.normalize("NFC", words).split()
    assert WORDS.split(text) == expected
    assert WORDS.count(text) == len(expected)
    assert [WORDS.split(text[start:])[0] for start in WORDS.starts(text)] == expected
    for count in range(1, len(expected) + 2):
        assert text.startswith(opening := WORDS.first(text, count))
        assert WORDS.split(opening) == expected[:count]


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        ("Tiếng Việt café 한국어 がっこう أحمد", unicodedata.normalize("NFD", "Tiếng Việt café 한국어 がっこう أحمد")),
        ("final offer", "ﬁnal oﬀer"),
        ("السلام عليكم", "ﺍﻟﺴﻼﻡ ﻋﻠﻴﻜﻢ"),
        ("Tax 2024 カタカナ", "Ｔａｘ\u3000２０２４ ｶﾀｶﾅ"),
        ("judgment of the court", "\ufeffjudg\xadment o\u200bf the\xa0co\u200durt\u200f"),
        ("میخواهم", "می\u200cخواهم"),
        ("ศาลพิพากษา", "ศาล\u200bพิพากษา"),
        ("Straße οδός", "STRASSE ΟΔΌΣ"),
        ("don't", "don’t"),
    ],
)
def test_equivalent_spellings_have_the_same_words(plain, other):
    assert WORDS.split(other) == WORDS.split(plain)
    assert WORDS.count(other) == WORDS.count(plain) == len(WORDS.split(plain))


def test_punctuation_and_arabic_marks_can_be_kept():
    assert WORDS.split("No,\r\n 法院驳回!?x", punctuation=True) == ["no", ",", "\n", "法院", "驳回", "!", "?", "x"]
    assert WordRules(strip_arabic_marks=False).split("قَضَتِ المحكمة") == ["قَضَتِ", "المحكمة"]


def test_the_rules_can_say_what_format_1_did():
    rules = WordRules.model_validate_json(FORMAT_1.model_dump_json())
    pattern = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"
    alphabet, rng = "".join(SENTENCES) + " \n\x1c\x85\xa0\u200b\u200d_²½Ⅷⓐ〇・ﬁ" * 5, random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices(alphabet, k=40))
        assert rules.split(text) == re.findall(pattern, re.sub(ARABIC_MARKS, "", text).lower())
        starts = [match.start() for match in re.finditer(r"\S+", text)]
        assert rules.starts(text).tolist() == starts
        assert rules.count(text) == len(text.split())
        assert rules.first(text, 3) == (text[: starts[3]].rstrip() if len(starts) > 3 else text)


@pytest.mark.parametrize("sentence", [*SENTENCES, "far" + " " * 100 + "apart"])
def test_the_opening_of_a_long_text_ends_where_a_word_starts(sentence):
    text = f"{sentence} " * 300
    assert WORDS.first(text, 101) == text[: WORDS.starts(text)[101]].rstrip()


def test_text_with_no_words():
    for text in ("", " \n", "?! \u200b"):
        assert (WORDS.split(text), WORDS.count(text), len(WORDS.starts(text))) == ([], 0, 0)
        assert WORDS.first(text, 1) == text


def test_a_bad_pattern_is_refused():
    with pytest.raises(ValidationError):
        WordRules(letters="(")


def test_words_need_no_heavy_library():
    code = "import sys, longdoc.data.words; assert not {'torch', 'sklearn', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
