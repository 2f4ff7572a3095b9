import random
import unicodedata

import pytest
import tiny

from longdoc.data.language import detect_language
from longdoc.data.text import sentence_starts

SENTENCES = {
    "en": ["The court dismissed the appeal. ", "Dr. Smith must pay the costs. ", "Was that fair?"],
    "de": ["Das Gericht wies die Klage am 3. Mai ab. ", "Die Kosten trägt z. B. der Kläger. ", "War das gerecht?"],
    "es": ["El tribunal desestimó la demanda. ", "El Sr. García pagará las costas. ", "¿Fue eso justo?"],
    "tr": ["Mahkeme davayı reddetti. ", "İtiraz için süre verildi. ", "Bu karar adil miydi?"],
    "ru": ["Суд отклонил жалобу. ", "Истец оплатит расходы. ", "Было ли это справедливо?"],
    "ar": ["رفضت المحكمة الدعوى. ", "هل كان الحكم عادلا؟ ", "يدفع المدعي المصاريف."],
    "hi": ["अदालत ने अपील खारिज कर दी। ", "वादी को खर्च देना होगा। ", "क्या यह उचित था?"],
    "bn": ["আদালত আপিল খারিজ করেছে। ", "বাদীকে খরচ দিতে হবে। ", "এটা কি ন্যায্য ছিল?"],
    "zh": ["法院驳回了原告的上诉。", "这个判决公平吗？", "诉讼费用由原告承担。"],
    "ja": ["裁判所は訴えを退けた。", "それは公正だったのか？", "費用は原告が負担する。"],
    "th": ["ศาลพิพากษายกฟ้องจำเลยทั้งสองคน ", "โจทก์ต้องชำระค่าใช้จ่าย 500 บาท ", "คำพิพากษานี้ยุติธรรมหรือไม่"],
}


@pytest.mark.parametrize("language", SENTENCES)
def test_a_language_is_told_from_short_texts_however_they_are_spelt(language):
    texts = [f"{sentence} {number}" for number in range(4) for sentence in SENTENCES[language]]
    assert detect_language(texts) == language
    assert detect_language([unicodedata.normalize("NFD", text.upper()) for text in texts]) == language


@pytest.mark.parametrize("language", SENTENCES)
def test_sentences_are_found_in_each_language(language):
    first, second, _ = sentences = SENTENCES[language]
    assert sentence_starts("".join(sentences), language).tolist() == [0, len(first), len(first + second)]


@pytest.mark.parametrize(
    "words", ["w12 w7 w300 w41", "alpha beta gamma delta", "foo bar baz", "1 22 - ?", "lorem ipsum dolor sit", "👍 \n"]
)
def test_text_in_no_language_counts_as_english(words):
    rng = random.Random(0)
    assert detect_language([" ".join(rng.choices(words.split(" "), k=30)) for _ in range(30)]) == "en"


def test_toy_and_empty_corpora_count_as_english():
    assert detect_language([row["text"] for row in tiny.rows()]) == detect_language([]) == "en"


def test_a_few_strays_change_nothing_and_a_mixture_is_other():
    english, german = "".join(SENTENCES["en"]), "".join(SENTENCES["de"])
    assert detect_language([english] * 9 + [german]) == "en"
    assert detect_language([english, german] * 300) == "other"
    assert detect_language([english * 5 + german * 50] * 3) == "de"
