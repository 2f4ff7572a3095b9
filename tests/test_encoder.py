import numpy as np
import pytest
import torch
from tiny import CONFIGS, VOCABULARY, tiny_model

from longdoc.encoder import attention, onednn
from longdoc.encoder.engine import Encoder
from longdoc.encoder.layers import add_dropped
from longdoc.encoder.loading import empty_model, pretrained_model
from longdoc.encoder.longformer import convert
from longdoc.encoder.pack import within_budget

LENGTHS = [7, 300, 2, 7, 140, 33]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def sequences(lengths=LENGTHS):
    rng = np.random.default_rng(0)
    return [rng.integers(2, len(VOCABULARY), length) for length in lengths]


def sharp_model(family):
    """Large weights, so that attention is far from uniform and a wrong mask shows."""
    model = tiny_model(family, initializer_range=0.2)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("bias"):
                parameter.normal_(std=0.2)
    return model


def one_by_one(model, inputs, pooling="first"):
    vectors = []
    for sequence in inputs:
        ids = torch.from_numpy(sequence)[None]
        is_first = (torch.arange(len(sequence)) == 0).long()[None]
        options = {"global_attention_mask": is_first} if model.config.model_type == "longformer" else {}
        hidden = model(ids, **options).last_hidden_state[0]
        vectors.append(hidden[0] if pooling == "first" else hidden.mean(0))
    return torch.stack(vectors)


def gradients(model, vectors):
    model.zero_grad()
    direction = torch.randn(vectors.shape, generator=torch.Generator().manual_seed(0))
    (vectors * direction.to(vectors.device)).sum().backward()
    return {name: p.grad.clone() if p.grad is not None else torch.zeros_like(p) for name, p in model.named_parameters()}


@pytest.mark.parametrize("pooling", ["first", "mean"])
@pytest.mark.parametrize("family", CONFIGS)
def test_outputs_and_gradients_match_transformers(family, pooling):
    model = sharp_model(family)
    expected = one_by_one(model, sequences(), pooling)
    expected_gradients = gradients(model, expected)
    actual = Encoder(model, pooling=pooling, batch_tokens=460).eval()(sequences())
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gradients(model, actual), expected_gradients, atol=5e-4, rtol=1e-3)


def test_minilm_matches_transformers(minilm):
    model = pretrained_model(minilm)
    inputs = [sequence + 2000 for sequence in sequences([512, 9, 60])]
    with torch.no_grad():
        torch.testing.assert_close(Encoder(model).eval()(inputs), one_by_one(model, inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", CONFIGS)
def test_a_saved_configuration_rebuilds_the_model(family):
    encoder = Encoder(tiny_model(family)).eval()
    rebuilt = Encoder(empty_model(encoder.model.config.to_dict())).eval()
    assert not rebuilt.load_state_dict(encoder.state_dict(), strict=False).missing_keys
    assert torch.equal(rebuilt(sequences()), encoder(sequences()))


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_a_converted_longformer_keeps_what_the_model_knew(family):
    model = sharp_model(family)
    long = Encoder(convert(model, max_tokens=1024, window=512)).eval()
    short, beyond = sequences([200, 31]), sequences([1024, 700])
    assert long.max_tokens == 1024
    torch.testing.assert_close(long(short), one_by_one(model, short), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(long(beyond), one_by_one(long.model, beyond), atol=1e-4, rtol=1e-4)


def saved_for_backward(encoder, inputs):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.numel()) or tensor, lambda x: x):
        encoder(inputs)
    return sum(sizes)


def test_window_attention_memory_is_linear_in_length():
    encoder = Encoder(convert(tiny_model(), max_tokens=4096, window=64)).train()
    assert saved_for_backward(encoder, sequences([4096])) < 4.05 * saved_for_backward(encoder, sequences([1024]))


def test_training_memory_follows_the_budget_and_gradients_do_not():
    model = tiny_model(hidden_dropout_prob=0.0)
    small, large = (Encoder(model, batch_tokens=budget).train() for budget in (200, 4000))
    inputs = sequences([100] * 20)
    assert saved_for_backward(small, inputs) < 1.1 * saved_for_backward(small, inputs[:2])
    torch.testing.assert_close(gradients(model, small(inputs)), gradients(model, large(inputs)), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_recomputed_packs_draw_the_same_dropout(device):
    encoder = Encoder(tiny_model(initializer_range=0.2), batch_tokens=100, attention_dropout=0.1).train().to(device)
    inputs = sequences([100, 90])
    torch.manual_seed(1)
    apart = gradients(encoder, torch.cat([encoder([sequence]) for sequence in inputs]))
    torch.manual_seed(1)
    torch.testing.assert_close(gradients(encoder, encoder(inputs)), apart, atol=1e-4, rtol=1e-3)


def test_a_compact_vocabulary_trains_to_the_same_weights():
    inputs = [np.array([2, 9, 11, 3]), np.array([2, 20, 3])]

    def train(encoder):
        torch.manual_seed(0)
        optimizer = torch.optim.Adam(encoder.train().parameters())
        for _ in range(3):
            gradients(encoder, encoder(inputs))
            optimizer.step()

    whole, compact = Encoder(tiny_model()), Encoder(tiny_model())
    train(whole)
    with compact.vocabulary(np.concatenate(inputs)):
        train(compact)
    torch.testing.assert_close(compact.state_dict(), whole.state_dict())


def test_byte_dropout_has_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = add_dropped(torch.zeros(1000, 400), torch.ones(1000, 400), 0.1)
    assert (dropped == 0).float().mean(0).view(-1, 8).mean(0).tolist() == pytest.approx([0.1] * 8, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("padded", [False, True])
def test_packs_cover_everything_within_the_budget(padded):
    rng = np.random.default_rng(0)
    for _ in range(100):
        sizes = sorted(rng.integers(1, 60, rng.integers(0, 30)).tolist(), reverse=True)
        packs = [sizes[run] for run in within_budget(sizes, 50, padded=padded)]
        assert [size for pack in packs for size in pack] == sizes
        assert all(len(pack) == 1 or (len(pack) * pack[0] if padded else sum(pack)) <= 50 for pack in packs)


@pytest.mark.parametrize("family", ["bert", "modernbert", "longformer"])
def test_the_flash_kernel_is_given_the_right_arguments(family, monkeypatch):
    """The kernel needs CUDA, so its documented meaning stands in for it here."""
    calls = []

    def varlen(query, key, value, query_bounds, key_bounds, longest_query, longest_key, window_size=(-1, -1)):
        calls.append(window_size)
        assert query_bounds.dtype == key_bounds.dtype == torch.int32
        assert (longest_query, longest_key) == (query_bounds.diff().max(), key_bounds.diff().max())
        rows, columns = torch.arange(len(query)), torch.arange(len(key))
        seen = torch.bucketize(rows, query_bounds, right=True)[:, None] == torch.bucketize(
            columns, key_bounds, right=True
        )
        if window_size != (-1, -1):
            seen &= (rows[:, None] - columns <= window_size[0]) & (columns - rows[:, None] <= window_size[1])
        scores = torch.einsum("qhd,khd->hqk", query, key) / query.shape[-1] ** 0.5
        return torch.einsum("hqk,khd->qhd", scores.masked_fill(~seen, -torch.inf).softmax(-1), value)

    model = sharp_model(family)
    expected = one_by_one(model, sequences())
    monkeypatch.setattr(attention, "flash_applies", lambda *_: True)
    monkeypatch.setattr(attention, "varlen_attn", varlen)
    torch.testing.assert_close(Encoder(model).eval()(sequences()), expected, atol=1e-4, rtol=1e-4)
    assert calls


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("family", ["bert", "modernbert", "longformer", "mpnet"])
@pytest.mark.parametrize("amd", [False, True])
def test_bf16_stays_close_to_fp32(family, device, amd, monkeypatch):
    monkeypatch.setattr(onednn, "is_faster", lambda: amd)
    model = tiny_model(family)
    expected = one_by_one(model, sequences())
    expected_gradient = torch.cat([part.flatten() for part in gradients(model, expected).values()])
    encoder = Encoder(model).eval().to(device)
    encoder.precision = "bf16"
    actual = encoder(sequences())
    gradient = torch.cat([part.flatten() for part in gradients(model, actual).values()])
    torch.testing.assert_close(actual.cpu(), expected, atol=0.05, rtol=0.05)
    assert torch.cosine_similarity(gradient.cpu(), expected_gradient, dim=0) > 0.99


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("family", ["bert", "modernbert", "mpnet"])
def test_linear_layers_through_onednn_match_transformers(family, monkeypatch):
    model, calls, product = sharp_model(family), [], onednn.product
    expected = one_by_one(model, sequences())
    expected_gradients = gradients(model, expected)
    monkeypatch.setattr(onednn, "is_faster", lambda: True)
    monkeypatch.setattr(onednn, "_FEWEST_PRODUCTS", 0)
    monkeypatch.setattr(onednn, "product", lambda *tensors: calls.append(1) or product(*tensors))
    actual = Encoder(model).eval()(sequences())
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gradients(model, actual), expected_gradients, atol=5e-4, rtol=1e-3)
    assert calls
