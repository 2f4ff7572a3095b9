"""Write a saved model's encoder, such as a converted Longformer, as a folder that transformers loads."""

from pathlib import Path

import tokenizers
from transformers import PreTrainedTokenizerFast

from longdoc.errors import LongdocError
from longdoc.inference.model_folder import load_model, save_tensors
from longdoc.methods.neural import EncoderMethod
from longdoc.storage import atomic


def export_encoder(run: Path, folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise LongdocError(f"{folder} already exists. Name a new folder.")
    method = load_model(run).method
    if not isinstance(method, EncoderMethod):
        raise LongdocError("This model has no encoder to export.")
    model, backend = method.encoder.model, tokenizers.Tokenizer.from_str(method.tokenizer.definition)
    first, last = method.tokenizer.prefix.tolist(), method.tokenizer.suffix.tolist()
    ids = {"pad_token": [model.config.pad_token_id or 0], "cls_token": first, "sep_token": last}
    special = {name: backend.id_to_token(found[0]) for name, found in ids.items() if len(found)}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=method.encoder.max_tokens, **special)
    with atomic(folder) as draft:
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
        save_tensors(method.head.state_dict(), draft / "head.safetensors")
