"""train.frozen_layers: what stops learning, and the reuse of those layers' outputs."""

import numpy as np
import pytest
import tiny
import torch
import transformers
from test_encoder import gradients, one_by_one, sequences, sharp_model

from longdoc import Classifier, LongdocError
from longdoc.encoder import frozen
from longdoc.encoder.engine import Encoder
from longdoc.training import estimate


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert", "longformer", "mpnet"])
def test_frozen_layers_get_no_gradient_and_leave_the_others_theirs(family):
    encoder = Encoder(sharp_model(family)).eval()
    whole = gradients(encoder, encoder(sequences()))
    encoder.freeze_lowest(0.5)
    with encoder.vocabulary(np.concatenate(sequences())):
        upper = {name: found for name, found in gradients(encoder, encoder(sequences())).items() if found.any()}
    assert any(".1." in name for name in upper) and not any(".0." in name or "embeddings" in name for name in upper)
    torch.testing.assert_close(upper, {name: whole[name] for name in upper})


@pytest.fixture
def computed(monkeypatch):
    """The tokens of each pass through the frozen layers."""
    counts, embed = [], frozen.embed
    monkeypatch.setattr(frozen, "embed", lambda model, ids, *rest: counts.append(len(ids)) or embed(model, ids, *rest))
    return counts


@pytest.mark.parametrize("pooling", ["first", "mean"])
@pytest.mark.parametrize("family", ["bert", "distilbert", "longformer"])
def test_kept_outputs_match_transformers_in_any_batch(computed, family, pooling):
    encoder, inputs = Encoder(sharp_model(family), pooling=pooling).eval(), sequences()
    encoder.freeze_lowest(0.5)
    with encoder.reusing_frozen_outputs():
        with torch.inference_mode():  # as in validation
            encoder(inputs[:2])
        for rows in ([3, 0, 3, 2], [5, 4, 3, 2, 1, 0], [1]):
            batch = [inputs[row] for row in rows]
            actual, expected = encoder(batch), one_by_one(encoder.model, batch, pooling)
            torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
            torch.testing.assert_close(gradients(encoder, actual), gradients(encoder, expected), atol=5e-4, rtol=1e-3)
    assert sum(computed) == sum(map(len, inputs))


def test_a_full_cache_changes_the_time_and_not_the_result(computed, monkeypatch):
    encoder, inputs, results = Encoder(sharp_model("bert")).train(), sequences([40, 30]), []
    encoder.freeze_lowest(0.5)
    for room, tokens in ((frozen.CACHE_BYTES, 70), (40 * 4 * encoder.width, 100), (0, 140)):
        monkeypatch.setattr(frozen, "CACHE_BYTES", room)
        computed.clear()
        torch.manual_seed(0)
        with encoder.reusing_frozen_outputs():
            results.append(torch.cat([encoder([one]) for one in inputs * 2]))
        assert sum(computed) == tokens
        torch.testing.assert_close(results[-1], results[0])


@pytest.mark.parametrize("method", ["truncation", "fusion"])
def test_a_run_learns_and_saves_its_frozen_layers_unchanged(train, computed, method):
    folder = train(f"method={method}", "train.frozen_layers=0.5", "train.min_updates=50", "dataset.benchmark=true")
    result, saved = tiny.result_of(folder), Classifier.load(folder).saved.model.network.encoder.model.state_dict()
    start = transformers.AutoModel.from_pretrained(result["settings"]["encoder"]["name"]).state_dict()
    changed = {name for name in saved if not torch.allclose(saved[name], start[name], atol=1e-6)}
    assert changed and all(".layer.1." in name for name in changed)
    assert 0 < sum(computed) < sum(stage["tokens"] for stage in result["stages"].values())
    assert result["test"]["macro_f1"] > 0.6


def test_the_estimate_of_time_counts_frozen_layers_once_only_where_their_outputs_fit(train, monkeypatch):
    announced = []
    monkeypatch.setattr(estimate, "duration", announced.append)
    monkeypatch.setattr(estimate, "matmul_rate", lambda precision: 1e9)
    for share, room in ((0.5, frozen.CACHE_BYTES), (0.5, 0), (0, 0)):
        monkeypatch.setattr(frozen, "CACHE_BYTES", room)
        train(f"train.frozen_layers={share}", "train.epochs=2")
    kept, recomputed, unfrozen = announced
    assert kept < recomputed < unfrozen < 2 * kept


def test_an_encoder_with_shared_layers_is_refused():
    sizes = {"embedding_size": 8, "hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    encoder = Encoder(transformers.AlbertModel(transformers.AlbertConfig(vocab_size=50, **sizes)))
    encoder.freeze_lowest(0)
    with pytest.raises(LongdocError, match=r"train\.frozen_layers cannot work with this albert encoder"):
        encoder.freeze_lowest(0.5)
