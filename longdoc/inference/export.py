"""Write a saved model's encoder as a folder that transformers loads, with its head where that predicts alike."""

from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from torch import Tensor

from longdoc.errors import LongdocError
from longdoc.inference.model_folder import SavedModel, load_model, save_arrays
from longdoc.models.base import Model
from longdoc.models.experts.frozen import FrozenModel
from longdoc.models.kinds import name_of
from longdoc.models.network import Network
from longdoc.models.neural import NeuralModel
from longdoc.storage import atomic

# transformers puts a dense layer and an activation before its classification layer, and we have neither. The dense
# layer is set to scale and shift its input into a range where the activation is linear, and the last one undoes that.
_TANH, _RECTIFIER = (3e-4, 0.0), (1.0, 64.0)
_HEADS = {
    "bert": ("bert.pooler.dense", "classifier", _TANH),
    "albert": ("albert.pooler", "classifier", _TANH),
    "distilbert": ("pre_classifier", "classifier", _RECTIFIER),
    "electra": ("classifier.dense", "classifier.out_proj", _RECTIFIER),
    **dict.fromkeys(
        ["roberta", "xlm-roberta", "camembert", "longformer", "mpnet"],
        ("classifier.dense", "classifier.out_proj", _TANH),
    ),
}
_WITH_HEAD = 'It predicts as the model does in pipeline("text-classification", FOLDER, truncation=True).'
_WITHOUT_HEAD = (
    "It holds the encoder alone, with no classification head, because transformers cannot compute this model's "
    "scores. Use it for vectors or for further training, and to predict use longdoc or `--format runtime`."
)


def export_encoder(run: Path, folder: Path) -> str:
    """Returns a sentence on what the folder is good for, which its README repeats."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise LongdocError(f"{folder} already exists. Name a new folder.")
    saved = load_model(run)
    if (network := _first_network(saved.model)) is None:
        raise LongdocError("This model has no trained encoder to export. `--format runtime` exports it whole.")
    head = _calibrated_head(saved, network) if _is_one_input_and_a_head(saved, network) else None
    with atomic(folder) as draft:
        (_with_head(network, head) if head else network.encoder.model).save_pretrained(draft)
        _tokenizer(network, for_prediction=bool(head)).save_pretrained(draft)
        if head:
            save_arrays({name: tensor.numpy() for name, tensor in head.items()}, draft / "head.safetensors")
        (readme := draft / "README.md").write_text(f"Exported by longdoc. {_WITH_HEAD if head else _WITHOUT_HEAD}\n")
        for file in draft.iterdir():
            file.chmod(readme.stat().st_mode)  # safetensors leaves its files to their owner alone
    return _WITH_HEAD if head else _WITHOUT_HEAD


def _first_network(model: Model) -> Network | None:
    if isinstance(model, NeuralModel):
        return model.network
    if isinstance(model, FrozenModel):  # its encoder is the pretrained one, unchanged
        return None
    return next(filter(None, map(_first_network, model.state().members.values())), None)


def _is_one_input_and_a_head(saved: SavedModel, network: Network) -> bool:
    return (
        isinstance(saved.model, NeuralModel)
        and name_of(type(network)) in ("truncation", "longformer")
        and getattr(network.settings, "keep", "head") != "head_tail"
        and network.encoder.pooling == "first"
        and network.encoder.family in _HEADS
        and (saved.max_words is None or (saved.max_words >= network.room and _side(network) == "right"))
    )


def _side(network: Network) -> str:
    """From which a long text is cut."""
    return "left" if getattr(network.settings, "keep", None) == "tail" else "right"


def _calibrated_head(saved: SavedModel, network: Network) -> dict[str, Tensor]:
    scale, weight, bias = saved.calibrator.scale, network.head.weight.detach(), network.head.bias.detach()
    return {"weight": scale * weight, "bias": scale * bias + torch.tensor(saved.calibrator.bias)}


def _with_head(network: Network, head: dict[str, Tensor]) -> Any:
    encoder, task = network.encoder.model, network.task
    encoder.config.id2label = dict(enumerate(task.classes))
    encoder.config.label2id = {name: index for index, name in enumerate(task.classes)}
    encoder.config.problem_type = f"{'multi' if task.multilabel else 'single'}_label_classification"
    model = transformers.AutoModelForSequenceClassification.from_config(encoder.config)
    model.base_model.load_state_dict(encoder.state_dict(), strict=False)  # it may have a pooler, which we have not
    dense, last, (scale, shift) = _HEADS[network.encoder.family]
    width = network.encoder.width
    model.get_submodule(dense).load_state_dict({"weight": scale * torch.eye(width), "bias": torch.full([width], shift)})
    weight = head["weight"] / scale
    model.get_submodule(last).load_state_dict({"weight": weight, "bias": head["bias"] - shift * weight.sum(1)})
    return model


def _tokenizer(network: Network, for_prediction: bool) -> Any:
    ours, backend = network.tokenizer, tokenizers.Tokenizer.from_str(network.tokenizer.definition)
    ids = {
        "pad_token": [network.encoder.model.config.pad_token_id or 0],
        "cls_token": ours.prefix.tolist(),
        "sep_token": ours.suffix.tolist(),
    }
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=network.room + ours.special_count if for_prediction else network.encoder.max_tokens,
        truncation_side=_side(network),
        split_special_tokens=True,
        **{name: backend.id_to_token(found[0]) for name, found in ids.items() if found},
    )
