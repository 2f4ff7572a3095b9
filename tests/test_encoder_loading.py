"""An encoder that cannot work is refused with the cause, before any training."""

import shutil
from importlib.util import find_spec

import pytest
import tiny
import torch
import transformers

from longdoc import LongdocError
from longdoc.encoder import loading

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}


@pytest.fixture
def folder(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("llama", {}, "it is causal"),
        ("gpt2", {}, "it is causal"),
        ("bert", {"is_decoder": True}, "it is causal"),
        ("t5", {}, "encoder-decoder"),
        ("vit", {}, "does not read text"),
        ("bert", {"vocab_size": 12}, "another model's tokenizer"),
    ],
)
def test_the_configuration_is_enough_to_refuse_these(arguments, refusal, folder, tmp_path, family, changes, cause):
    transformers.AutoConfig.for_model(family, **changes).save_pretrained(folder)
    assert cause in refusal("run", *arguments(f"encoder.name={folder}", f"output={tmp_path / 'run'}"))
    assert not (tmp_path / "run").exists()


def test_a_causal_model_that_does_not_say_so_is_found_by_running_it(folder):
    transformers.CLIPTextModel(transformers.CLIPTextConfig(vocab_size=50, **SMALL)).save_pretrained(folder)
    with pytest.raises(LongdocError, match="it is causal"):
        loading.pretrained_model(str(folder))


def test_damaged_weights_are_refused(folder):
    model = tiny.tiny_model()
    torch.nn.init.constant_(model.embeddings.LayerNorm.bias, torch.nan)
    model.save_pretrained(folder)
    with pytest.raises(LongdocError, match="not numbers"):
        loading.pretrained_model(str(folder))
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(LongdocError, match="Cannot load the encoder"):
        loading.pretrained_model(str(folder))


@pytest.mark.parametrize("family", tiny.CONFIGS)
def test_true_encoders_load_with_no_kernels_from_the_hub(tmp_path, family):
    assert not loading.pretrained_model(str(tiny.save_tiny_encoder(tmp_path, family))).use_kernels


def test_a_mistyped_folder_is_not_looked_for_on_the_hub():
    with pytest.raises(LongdocError, match="no such folder"):
        loading.pretrained_config("./models/bret")


@pytest.mark.skipif(find_spec("sentencepiece") is not None, reason="sentencepiece is installed")
def test_a_sentencepiece_tokenizer_asks_for_its_own_package(tmp_path):
    tiny.tiny_model("xlm-roberta").save_pretrained(tmp_path)
    (tmp_path / "sentencepiece.bpe.model").write_bytes(b"\n\x0e\n\x05<unk>")
    with pytest.raises(LongdocError, match="pip install sentencepiece") as refusal:
        loading.pretrained_tokenizer(str(tmp_path))
    assert "tiktoken" not in str(refusal.value)
