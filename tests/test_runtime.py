"""On a CPU a saved model predicts through OpenVINO, as it does on torch."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch
from test_encoder import one_by_one, sequences, sharp_model

from longdoc import Classifier, cli
from longdoc.encoder import graph, runtime
from longdoc.encoder.engine import Encoder
from longdoc.inference.model_folder import load_model

LENGTHS = [90, 7, 60, 7, 33, 2, 7, 90, 1, *[128] * 5]
TEXTS = [row["text"] for row in tiny.rows(count=9, after=700, seed=3)]


def runtime_of(model, pooling, precision):
    encoder = Encoder(model, pooling=pooling).eval()
    weights = {name: weight.detach().numpy() for name, weight in encoder.named_parameters()}
    return runtime.Runtime(graph.graph_of(encoder), weights, precision)


def without_pooler(model):
    if hasattr(model, "pooler"):
        model.pooler = None
    return model


@pytest.mark.parametrize(
    ("family", "pooling"),
    [("bert", "first"), ("bert", "mean"), ("xlm-roberta", "mean"), ("electra", "first"), ("distilbert", "first")],
)
def test_the_graph_matches_transformers(family, pooling):
    model = without_pooler(sharp_model(family))
    expected = one_by_one(model, sequences(LENGTHS), pooling).detach().numpy()
    np.testing.assert_allclose(runtime_of(model, pooling, "32")(sequences(LENGTHS)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_lower_precision_is_close_and_does_not_depend_on_the_batch(precision):
    model, inputs = without_pooler(tiny.tiny_model()), sequences(LENGTHS)
    exact, quick = runtime_of(model, "mean", "32")(inputs), runtime_of(model, "mean", precision)
    together = quick(inputs)
    assert (np.linalg.norm(together - exact, axis=1) < 0.02 * np.linalg.norm(exact, axis=1)).all()
    assert precision == "bf16" or not np.array_equal(together, exact)
    np.testing.assert_allclose(np.concatenate([quick([one]) for one in inputs]), together, atol=1e-5)


def test_int8_holds_the_largest_products_whatever_the_size_of_a_token():
    """A CPU with no VNNI adds pairs of products in 16 bits, and two of the largest would overflow."""
    code = """
import os
import numpy as np
from longdoc.encoder import int8, runtime
ov, rng = runtime.openvino(), np.random.default_rng(0)
weight, inputs = np.float32(rng.normal(size=(48, 256))), np.float32(rng.normal(size=(6, 256)))
weight[0], inputs[0], inputs[1] = 3, 0, 1
inputs *= np.logspace(-2, 3, 6)[:, None]
tokens = ov.opset13.parameter([-1, 256], np.float32)
model = ov.Model(ov.opset13.matmul(tokens, ov.opset13.constant(weight), False, True), [tokens])
int8.quantize(model, ov.opset13, wide_sums=runtime.has_bf16() and os.environ["ONEDNN_MAX_CPU_ISA"] == "ALL")
quick, exact = ov.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0], inputs @ weight.T
errors = np.linalg.norm(quick - exact, axis=1) / np.linalg.norm(exact, axis=1).clip(1e-9)
assert 0 < errors.max() < 0.03, errors
"""
    for instructions in ("ALL", "AVX2"):
        subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"ONEDNN_MAX_CPU_ISA": instructions})


def test_requests_hold_each_row_once_and_one_length_each():
    rng = np.random.default_rng(0)
    for _ in range(50):
        lengths = rng.choice([1, 9, 47, 48, 128, 600], rng.integers(0, 200)).tolist()
        requests = list(runtime._requests(lengths))
        assert sorted(row for rows in requests for row in rows) == list(range(len(lengths)))
        assert all(len({lengths[row] for row in rows}) == 1 for rows in requests)
        assert all(len(rows) == 1 or len(rows) * lengths[rows[0]] <= 512 for rows in requests)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ("method=truncation method.keep=head_tail method.max_tokens=64", "multiclass"),
        ("method=truncation", "multilabel"),
        ("method=hybrid", "multiclass"),
        pytest.param("method=key_sentence", "multiclass", marks=pytest.mark.slow),
        ("method=robert", "multiclass"),
    ],
)
def test_a_saved_model_scores_as_its_network_does_on_torch(train, monkeypatch, settings, kind):
    extra = ["dataset.multilabel=true"] * (kind == "multilabel")
    folder = train(*settings.split(), *extra, "train.epochs=1", rows=tiny.rows(kind))
    expected = load_model(folder).model.score([*TEXTS, ""])
    monkeypatch.setattr(Encoder, "pool_pack", None)
    classifier = Classifier.load(folder, device="cpu")
    actual = classifier.saved.model.score([*TEXTS, ""])
    np.testing.assert_allclose(actual.logits, expected.logits, atol=2e-4)
    assert actual.read == expected.read

    quick = Classifier.load(folder, device="cpu", precision="int8")
    rows, exact = quick.predict(TEXTS), classifier.predict(TEXTS)
    assert rows != exact
    np.testing.assert_allclose(tiny.probabilities(rows), tiny.probabilities(exact), atol=0.1)
    alone = quick.predict(TEXTS, batch_size=1)
    np.testing.assert_allclose(tiny.probabilities(alone), tiny.probabilities(rows), atol=1e-4)
    assert pickle.loads(pickle.dumps(quick)).predict(TEXTS) == rows


def test_a_family_with_no_graph_stays_on_torch_and_says_so_for_int8(train, tmp_path, capsys):
    folder = train(f"encoder.name={tiny.save_tiny_encoder(tmp_path / 'encoder', 'mpnet')}", "train.epochs=1")
    capsys.readouterr()
    cli.main(
        [
            "predict",
            str(folder),
            str(tiny.write_rows(tmp_path / "new.jsonl", [{"text": TEXTS[0]}])),
            "--device=cpu",
            "--precision=int8",
        ]
    )
    printed = capsys.readouterr()
    assert "mpnet encoder has no int8" in printed.err
    assert (
        json.loads(printed.out)["probabilities"]
        == Classifier.load(folder, device="cpu").predict(TEXTS[:1])[0]["probabilities"]
    )


WATCHED = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request", "os.fork"):
        print("attempt:", event, flush=True)
        raise OSError("no network")
sys.addaudithook(refuse)
from longdoc.encoder import engine, graph, loading
from longdoc import Classifier
assert graph._exported(engine.Encoder(loading.pretrained_model(sys.argv[2])).eval()) == open(sys.argv[3]).read()
print(Classifier.load(sys.argv[1], device="cpu").predict(["levy duty"])[0]["prediction"])
"""


def test_exporting_and_predicting_open_no_connection_and_the_graph_repeats(train, tiny_encoder, tmp_path):
    """The hook refuses each attempt before it reaches the network. OpenVINO reports from a thread or a new process."""
    folder = train("train.epochs=1")
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "OPENVINO_TELEMETRY_OPTOUT")}
    words = [sys.executable, "-c", WATCHED, folder, tiny_encoder, folder / "model/graph.json"]
    done = subprocess.run(words, capture_output=True, text=True, env=environment | {"HOME": str(tmp_path)})
    assert done.stdout.strip() in tiny.CLUES, done.stdout + done.stderr
    assert not (tmp_path / "intel").exists()  # where it would keep an id for this machine


def test_gradients_still_come_from_torch(train):
    network = Classifier.load(train("method=robert", "train.epochs=1"), device="cpu").saved.model.network
    with torch.enable_grad():
        assert network.encoder.runtime and network.encoder(sequences([5])).requires_grad
