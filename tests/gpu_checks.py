"""The checks that need the pretend GPU. test_gpu.py runs them in a process of their own."""

import numpy as np
import pretend_gpu
import pytest
import tiny
import torch
from test_encoder import gradients, one_by_one, sequences, sharp_model

from longdoc import Classifier
from longdoc.encoder.engine import Encoder


@pytest.fixture(autouse=True)
def calls():
    pretend_gpu.CALLS.clear()
    yield pretend_gpu.CALLS
    assert not pretend_gpu.CALLS["network"]
    pretend_gpu.use_card("a100")


def test_the_pretence_refuses_what_a_gpu_refuses():
    here, there = torch.ones(2), torch.ones(2, device="cuda")
    assert (there * 2)[:1].device == torch.device("cuda", 0) and not there.cpu().is_cuda
    for mistake in (lambda: here + there, lambda: here[there.long()], there.numpy, lambda: np.asarray(there)):
        with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
            mistake()


@pytest.mark.parametrize(("card", "precision"), [("a100", "bf16"), ("t4", "16")])
@pytest.mark.parametrize("method", tiny.METHODS)
def test_a_method_trains_saves_and_predicts(train, calls, method, card, precision):
    pretend_gpu.use_card(card)
    short = "train.epochs=1", "train.batch_size=12", "train.batch_tokens=400"  # an update takes several packs
    folder = train(f"method={method}", "trainer.accelerator=auto", "trainer.precision=auto", *short)
    if method != "linear":
        hardware = tiny.result_of(folder)["hardware"]
        assert (hardware["device"], hardware["precision"]) == (f"pretend {card}", precision)
        assert calls["backward"] and bool(calls["varlen_attn"]) == (card == "a100")
    texts = [row["text"] for row in tiny.rows(count=3, after=200, seed=1)]
    on_gpu = Classifier.load(folder).predict(texts, evidence=1)
    on_cpu = Classifier.load(folder, device="cpu", precision="32").predict(texts)
    np.testing.assert_allclose(tiny.probabilities(on_gpu), tiny.probabilities(on_cpu), atol=0.1)


@pytest.mark.parametrize("card", ["a100", "t4"])
def test_auto_runs_its_encoders_on_the_gpu(train, calls, card, monkeypatch):
    pretend_gpu.use_card(card)
    for tier in ("frozen_tier", "fine_tuned_tier"):
        monkeypatch.setattr(f"longdoc.auto.{tier}.WORTHWHILE", -1)
    rows = [row | {"label": "tax"} if n % 7 == 0 else row for n, row in enumerate(tiny.rows(count=260))]
    folder = train(
        "method=auto", "trainer.accelerator=auto", "trainer.precision=auto", "train.batch_size=100", rows=rows
    )
    result = tiny.result_of(folder)
    assert [tier["kept"] for tier in result["details"]["tiers"]] == [True] * 3 and calls["backward"]
    assert result["hardware"]["device"] == f"pretend {card}" and result["test"]["macro_f1"] > 0.6


@pytest.mark.parametrize("family", ["bert", "modernbert", "longformer", "mpnet"])
def test_attention_without_flash_matches_transformers(family):
    model = sharp_model(family)
    expected = one_by_one(model, sequences())
    expected_gradients = gradients(model, expected)
    actual = Encoder(model).eval().to("cuda")(sequences())
    found = {name: gradient.cpu() for name, gradient in gradients(model, actual).items()}
    torch.testing.assert_close(actual.cpu(), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(found, expected_gradients, atol=5e-4, rtol=1e-3)


def test_without_flash_many_lengths_take_few_calls_and_never_cudnn(calls, monkeypatch):
    attention, cudnn_allowed = torch.nn.functional.scaled_dot_product_attention, []

    def watched(*arguments):
        cudnn_allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attention(*arguments)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    Encoder(tiny.tiny_model(), batch_tokens=9000).eval().to("cuda")(sequences(range(3, 129)))
    assert cudnn_allowed == [False] * 3  # up to 32, 64 and 128 tokens, in the one layer that runs for every token
    assert calls["matmul"] + calls["softmax"] < 5


def test_flash_is_used_only_where_torch_has_it(calls, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "can_use_flash_attention", lambda _: False)  # as on many AMD cards
    encoder = Encoder(tiny.tiny_model()).eval().to("cuda")
    encoder.precision = "bf16"
    assert encoder(sequences()).isfinite().all() and not calls["varlen_attn"]
