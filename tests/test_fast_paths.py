"""The ways of going faster give the results of the plain ones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch
from test_encoder import gradients, one_by_one, sequences, sharp_model
from torch.utils._python_dispatch import TorchDispatchMode

from longdoc import Classifier
from longdoc.data.batching import Example, targets_of
from longdoc.encoder import lanes
from longdoc.encoder.engine import Encoder

EVEN = [90, 7, 60, 33, 2, 5]


@pytest.fixture
def lanes_taken(monkeypatch):
    """Two threads, and a list that grows with each use of lanes."""
    usual, taken, side_by_side = torch.get_num_threads(), [], lanes.side_by_side
    monkeypatch.setattr(lanes, "side_by_side", lambda *given: taken.append(1) or side_by_side(*given))
    torch.set_num_threads(2)
    yield taken
    torch.set_num_threads(usual)


@pytest.mark.parametrize("pooling", ["first", "mean"])
@pytest.mark.parametrize("family", ["bert", "distilbert", "longformer"])
def test_lanes_match_transformers(lanes_taken, family, pooling):
    model = sharp_model(family)
    expected = one_by_one(model, sequences(EVEN), pooling)
    encoder = Encoder(model, pooling=pooling).eval()
    actual = encoder(sequences(EVEN))
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gradients(model, actual), gradients(model, expected), atol=5e-4, rtol=1e-3)
    with torch.inference_mode():
        assert torch.equal(encoder(sequences(EVEN)), actual)
    assert len(lanes_taken) == 2
    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


def test_lanes_draw_their_own_dropout_and_repeat(lanes_taken):
    encoder, twins = Encoder(tiny.tiny_model()).train(), sequences([50]) * 2

    def step():
        torch.manual_seed(0)
        vectors = encoder(twins)
        assert not torch.allclose(*vectors)
        return gradients(encoder, vectors)

    torch.testing.assert_close(step(), step(), atol=0, rtol=0)
    assert lanes_taken


@pytest.mark.slow
def test_runs_in_lanes_learn_and_repeat_exactly(lanes_taken, train):
    words = "method=fusion", "fusion=regmean", "train.min_updates=50", "dataset.benchmark=true"  # as in test_methods
    first, again = (train(*words) for _ in range(2))
    assert (first / "predictions.jsonl").read_bytes() == (again / "predictions.jsonl").read_bytes()
    assert tiny.result_of(first)["test"]["macro_f1"] > 0.6 and lanes_taken


def test_halves_are_even_or_refused(lanes_taken):
    rng = np.random.default_rng(0)
    assert lanes.halves([100]) is None and lanes.halves([100, 50]) is None
    for _ in range(100):
        lengths = np.sort(rng.integers(20, 60, rng.integers(20, 40)))[::-1]
        left, right = lanes.halves(lengths.tolist())
        assert sorted(left + right) == list(range(len(lengths)))
        assert abs(lengths[left].sum() - lengths[right].sum()) <= 0.06 * lengths.sum()


@pytest.mark.parametrize("name", ["truncation", "longformer", "hybrid"])
def test_a_step_never_reads_a_value_back(train, monkeypatch, name):
    """On a GPU, each of these operations would make the host wait."""
    model = Classifier.load(train(f"method={name}", "train.epochs=1"), device="cpu").saved.model
    method = (model.members["encoder"] if name == "hybrid" else model).network.train()
    texts = method.tokenizer([row["text"] for row in tiny.rows(count=3, before=600)])
    examples = [Example(text, method.choose(text), np.float32([1, 0, 0])) for text in texts]
    called = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__.partition(".")[0])
            return function(*args, **kwargs or {})

    monkeypatch.setattr(Encoder, "_suits_lanes", lambda _: False)  # as on a GPU
    with Watch():
        method.loss(method.document_logits(examples), targets_of(examples)).backward()
        torch.nn.utils.clip_grad_norm_(method.parameters(), 1.0)
    assert "addmm" in called and not called & {"_local_scalar_dense", "nonzero", "masked_select", "_unique2"}
