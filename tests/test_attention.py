"""The learned pooling that five methods share, and fusion in rounds."""

import random

import numpy as np
import pytest
import tiny
import torch
from sklearn.metrics import roc_auc_score

from longdoc import Classifier
from longdoc.data.batching import Example, targets_of
from longdoc.methods.fusion import Fusion
from longdoc.methods.hybrid import Hybrid
from longdoc.training import attention
from longdoc.training.probe import load_layers
from longdoc.training.stages import StageRunner


def only_the_opening_counts():
    """Every document holds every clue, a third of the way apart."""
    rng, names = random.Random(0), list(tiny.CLUES)
    for number in range(90):
        order = [*names[number % 3 :], *names[: number % 3]]
        yield {"text": " ".join(f"{tiny.clue(one)} {tiny.filler(rng, 9)}" for one in order), "label": order[0]}


@pytest.mark.parametrize(
    "method", ["fusion", "sentence_aggregation", "tobert method.max_tokens=31 method.overlap=0 method.document_lr=1e-9"]
)
def test_attention_finds_the_opening_where_the_mean_cannot(train, method):
    def score(*overrides):
        folder = train(*f"method={method}".split(), "encoder.pooling=mean", *overrides, rows=only_the_opening_counts())
        return tiny.result_of(folder)["test"]["macro_f1"]

    assert score() > 0.9 > 0.7 > score("method.pooling=mean")


def encoded(method, rng, count, telling):
    """Documents of four chunks, in which `telling` gives the chunks whose vectors show each label."""
    text = next(method.tokenizer(["the " * 40]))
    chunks = [[(start, start + 10)] for start in range(0, 40, 10)]
    for _ in range(count):
        target, vectors = rng.random(2) < 0.5, rng.normal(size=(4, method.encoder.width))
        vectors[:, :2] = rng.choice([-4, 4], size=(4, 2))
        for label, rows in enumerate(telling):
            vectors[rows, label] = 4 if target[label] else -4
        yield Example(text, chunks, target.astype(np.float32), torch.tensor(vectors).float())


def test_each_label_attends_to_its_own_place_and_the_mean_stays_where_validation_prefers_it(tiny_encoder):
    method, rng = Hybrid.from_pretrained(tiny_encoder, "ab", multilabel=True), np.random.default_rng(0)
    train = list(encoded(method, rng, 300, [0, 3]))
    even, learnt = attention.fit_even(method, train), attention.fit_attention(method, train, with_head=True)
    assert attention.load_best(method, [even, learnt], list(encoded(method, rng, 100, [0, 3]))) is learnt
    assert np.mean(attention.chunk_weights(method, train), axis=0).argmax(0).tolist() == [0, 3]

    assert attention.load_best(method, [learnt, even], list(encoded(method, rng, 100, [[1, 2], [1, 2]]))) is even
    mean = torch.stack([method.head(one.vectors).mean(0) for one in train])
    torch.testing.assert_close(method.document_logits(train), mean, atol=1e-5, rtol=1e-5)


def test_label_names_lead_attention_to_their_chunks_and_mere_codes_do_no_harm(tiny_encoder):
    method, rng = Hybrid.from_pretrained(tiny_encoder, "abcdef", multilabel=True), np.random.default_rng(0)
    text, width = next(method.tokenizer(["the " * 40])), method.encoder.width
    names, codes = torch.tensor(rng.normal(size=(2, 6, width))).float()

    def documents(count):
        """Each of a document's labels shows in one of its 40 chunks."""
        for target in (rng.random((count, 6)) < 0.3).astype(np.float32):
            vectors = torch.tensor(rng.normal(size=(40, width))).float()
            vectors[rng.permutation(40)[:6]] += torch.from_numpy(target)[:, None] * names * 4 / width**0.5
            yield Example(text, [[(row, row + 1)] for row in range(40)], target, vectors)

    train, new = list(documents(40)), list(documents(200))

    def area_under_curve(hints):
        method.attention.place.weight.data.zero_()
        load_layers(method, attention.fit_attention(method, train, with_head=True, names=hints))
        return roc_auc_score(targets_of(new), method.document_logits(new).detach())

    unaided = area_under_curve(None)
    assert area_under_curve(names) > unaided + 0.1 and area_under_curve(codes) > unaided - 0.03


def test_each_round_goes_on_from_the_last_merge_and_all_cost_what_one_does(train, monkeypatch):
    seen, run_stage = {}, StageRunner.run

    def watched(runner, stage):
        before = stage.module.head.weight.detach().clone()
        logits = run_stage(runner, stage)
        seen[stage.name] = before, stage.module.head.weight.detach().clone()
        return logits

    monkeypatch.setattr(StageRunner, "run", watched)
    once, twice = (tiny.result_of(train("method=fusion", f"method.rounds={n}", "train.epochs=3")) for n in (1, 2))
    assert once["cost"]["train_tokens"] == twice["cost"]["train_tokens"]
    assert "fused" not in twice["stages"]
    assert [twice["stages"][f"round{number}_part1"]["epochs"] for number in (1, 2)] == [2, 1]
    merged = sum(seen[f"round1_part{part}"][1] for part in (1, 2, 3)) / 3
    for part in (1, 2, 3):
        torch.testing.assert_close(seen[f"round2_part{part}"][0], merged)


def test_a_last_merge_that_is_worse_is_not_kept(train, monkeypatch):
    heads, merge = [], Fusion.merge

    def spoilt_at_last(method, trained):
        merge(method, trained)
        if len(heads) == 2:
            method.head.weight.data.neg_()
        heads.append(method.head.weight.detach().clone())

    monkeypatch.setattr(Fusion, "merge", spoilt_at_last)
    saved = Classifier.load(train("method=fusion", "method.pooling=mean")).saved.model.network.head.weight
    assert len(heads) == 3 and any(torch.equal(saved, head) for head in heads[:2])


def test_key_sentences_start_with_the_opening(train):
    folder = train("method=key_sentence", "method.max_tokens=100", "method.opening=0.5", "train.epochs=1")
    method = Classifier.load(folder).saved.model.network
    for seed in range(5):
        (spans,) = method.choose_all(list(method.tokenizer([tiny.filler(random.Random(seed), 900)])))[0]
        assert spans[0][0] == 0 and spans[1][0] == spans[0][1] and sum(end - start for start, end in spans) <= 98
