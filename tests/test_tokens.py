import stat
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import tiny

from longdoc.data import chunking, tokens
from longdoc.data.batching import Example, TrainingBatches, stratified_share
from longdoc.data.text import sentence_starts
from longdoc.data.token_store import stored_tokens
from longdoc.data.tokens import Tokenizer
from longdoc.encoder.loading import pretrained_tokenizer
from longdoc.storage import cache_folder


@pytest.fixture
def tokenizer(tiny_encoder):
    return Tokenizer.adopt(pretrained_tokenizer(str(tiny_encoder)), normalize_arabic=True)


def test_tokens_match_transformers_however_long_the_text(minilm, monkeypatch):
    monkeypatch.setattr(tokens, "_BLOCK", 200)
    pretrained = pretrained_tokenizer(minilm)
    text = "The applicant’s naïve co-defendant\nwas [SEP] unrepresented in 1998. " * 90
    expected = pretrained(text, split_special_tokens=True, return_offsets_mapping=True)
    tokenizer = Tokenizer.adopt(pretrained, normalize_arabic=True)
    (tokenized,) = tokenizer([text])
    assert tokenizer.sequence(tokenized, [(0, len(tokenized))]).tolist() == expected["input_ids"]
    assert tokenized.ends.tolist() == [end for _, end in expected["offset_mapping"][1:-1]]


def test_arabic_marks_change_no_token_and_offsets_hold(tokenizer):
    marked = "كَتَبَ الْوَلَــدُ درس"
    plain, tokenized = tokenizer(["كتب الولد درس", marked])
    assert tokenized.ids.tolist() == plain.ids.tolist() == [tiny.VOCABULARY.index(word) for word in tiny.ARABIC[:3]]
    assert marked[slice(*tokenized.characters((2, 3)))].endswith(" درس")


def test_jobs_that_start_together_tokenise_once(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path))
    texts, calls, encode = ["the levy", "", "wage strike union"], [], tokenizer._encode
    monkeypatch.setattr(tokenizer, "_encode", lambda pieces: calls.append(1) or encode(pieces))
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(lambda _: stored_tokens(texts, tokenizer), range(4)))
    assert len(calls) == 1
    for store in stores:
        assert [[tiny.VOCABULARY[id] for id in text.ids] for text in store] == [text.split() for text in texts]
    assert stat.S_IMODE(cache_folder("tokens").stat().st_mode) == 0o700


def test_other_orders_and_subsets_tokenise_only_what_is_new(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path))
    seen, encode = [], tokenizer._encode
    monkeypatch.setattr(tokenizer, "_encode", lambda pieces: seen.extend(text for text, _ in pieces) or encode(pieces))
    for texts in (["the levy", "wage"], ["wage", "the levy", "wage"], ["farm", "wage"]):
        store = stored_tokens(texts, tokenizer)
        assert [" ".join(tiny.VOCABULARY[id] for id in text.ids) for text in store] == texts
    assert seen == ["the levy", "wage", "farm"]


@pytest.mark.parametrize("name", ["tokens.bin", "index.npz"])
@pytest.mark.parametrize(
    "damage", [lambda content: bytes(len(content)), lambda content: content[: len(content) // 2], lambda _: b"", None]
)
def test_a_damaged_cache_is_rebuilt(tokenizer, tmp_path, monkeypatch, name, damage):
    monkeypatch.setenv("LONGDOC_CACHE", str(tmp_path))
    texts = ["the levy", "wage strike union", "farm"]
    stored_tokens(texts, tokenizer)
    (file,) = tmp_path.rglob(name)
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    assert [" ".join(tiny.VOCABULARY[id] for id in text.ids) for text in stored_tokens(texts, tokenizer)] == texts


def test_equivalent_spellings_get_the_same_tokens_at_their_own_offsets(tokenizer):
    text = "\uff46arm \ufb01eld le\u00advy"
    (tokenized,) = tokenizer([text])
    assert [tiny.VOCABULARY[id] for id in tokenized.ids] == ["farm", "field", "levy"]
    assert text[slice(*tokenized.characters((1, 2)))] == " \ufb01eld"


def test_arabic_sentences_end_at_arabic_punctuation_and_not_at_a_title():
    sentences = ["هل ذهب الولد؟ ", "قال د. أحمد، وهو طبيب، إنه بخير. ", "بقي في البيت؛ ", "ثم خرج!"]
    text = "".join(sentences)
    assert [text[start:end] for start, end in pairwise([*sentence_starts(text, "ar"), len(text)])] == sentences


def covers(spans, length):
    return [position for start, end in spans for position in range(start, end)] == list(range(length))


def test_parts_are_even_and_chunks_fit():
    rng = np.random.default_rng(0)
    for _ in range(200):
        words = np.cumsum([0, *rng.choice([1, 1, 2, 3, 70], rng.integers(0, 120))])
        parts = chunking.parts_in_chunks(words, 3, max_words=20, max_tokens=50)
        chunks = [chunk for part in parts for chunk in part]
        assert covers(chunks, words[-1])
        assert all(0 < end - start <= 50 and ((words >= start) & (words < end)).sum() <= 20 for start, end in chunks)
        sizes = [((words >= part[0][0]) & (words < part[-1][1])).sum() if part else 0 for part in parts]
        assert max(sizes) - min(sizes) <= 1


def test_the_fusing_papers_cut_on_a_worked_example():
    assert chunking.parts_in_chunks(np.arange(1501), 3, 400, 510) == [
        [(0, 250), (250, 500)],
        [(500, 750), (750, 1000)],
        [(1000, 1250), (1250, 1500)],
    ]
    assert chunking.parts_in_chunks(np.arange(3), 3, 400, 510) == [[(0, 1)], [(1, 2)], []]


def test_short_sentences_are_joined_and_long_ones_cut():
    assert chunking.joined(np.array([0, 2, 12, 50, 61, 63]), 8, 20) == [(0, 12), (12, 31), (31, 50), (50, 63)]
    rng = np.random.default_rng(0)
    for _ in range(200):
        cuts = np.cumsum([0, *rng.integers(1, 60, rng.integers(1, 20))])
        spans = chunking.joined(cuts, 10, 30)
        assert covers(spans, cuts[-1])
        assert all(min(10, cuts[-1]) <= end - start <= 30 for start, end in spans)


def test_overlapping_chunks():
    assert chunking.overlapping(400, 200, 50) == [(0, 200), (150, 350), (300, 400)]
    assert chunking.overlapping(200, 200, 50) == [(0, 200)]
    assert all(chunking.union(chunking.overlapping(length, 9, 4)) == [(0, length)] for length in range(1, 60))


@pytest.mark.parametrize("processes", [1, 2, 5])
def test_updates_are_the_same_on_any_number_of_processes(processes):
    def updates(epoch, processes):
        examples = [Example(None, number) for number in range(23)]
        ranks = [list(TrainingBatches(examples, 4, 7, lambda: epoch, rank, processes)) for rank in range(processes)]
        steps = zip(*ranks, strict=True)
        return [sorted(one.chunks for batch in step for one in batch.examples if batch.weight) for step in steps]

    assert updates(0, processes) == updates(0, 1) != updates(1, processes)
    assert sorted(one for update in updates(0, processes) for one in update) == list(range(23))


def test_the_held_out_share_is_stratified():
    targets = np.eye(3)[[0] * 50 + [1] * 30 + [2] * 20]
    assert targets[stratified_share(targets, 0.2, seed=1)].sum(0).tolist() == [10, 6, 4]
