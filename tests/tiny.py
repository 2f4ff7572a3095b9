"""Tiny random encoders, and small corpora that they can learn."""

import json
import random

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

FILLER = "the a of and to in was for on with at by from it that this we they report note".split()  # noqa: SIM905
CLUES = {"tax": "levy duty tariff", "labour": "wage strike union", "land": "farm field fence"}
METHODS = [
    "truncation",
    "sentence_aggregation",
    "key_sentence",
    "longformer",
    "robert",
    "tobert",
    "fusion",
    "linear",
    "hybrid",
]
ARABIC = "كتب الولد درس في المدرسة رياضة اقتصاد".split()  # noqa: SIM905
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", *FILLER, *" ".join(CLUES.values()).split(), *ARABIC, "##s"]

_BERT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
_ROBERTA = _BERT | {"max_position_embeddings": 514, "pad_token_id": 1}
CONFIGS = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "electra": _BERT | {"embedding_size": 16},
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
    "modernbert": _BERT | {"num_hidden_layers": 3, "local_attention": 16, "pad_token_id": 0},
    "longformer": _ROBERTA | {"attention_window": [16, 32]},
    "mpnet": _ROBERTA,
    "deberta-v2": _BERT,
    "albert": _BERT | {"embedding_size": 16},
}


def tiny_model(family="bert", **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=len(VOCABULARY), **CONFIGS[family] | changes)
    return transformers.AutoModel.from_config(config).eval()


def save_tiny_encoder(folder, family="bert", **changes):
    backend = Tokenizer(models.WordPiece({word: id for id, word in enumerate(VOCABULARY)}, unk_token="[UNK]"))
    backend.normalizer = normalizers.Lowercase()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    names = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=512, **names).save_pretrained(
        folder
    )
    tiny_model(family, **changes).save_pretrained(folder)
    return folder


def filler(rng, words):
    """Sentences of nine words and a full stop."""
    return " ".join(" ".join(rng.choices(FILLER, k=9)).capitalize() + "." for _ in range(words // 9))


def clue(label):
    return " ".join([CLUES[label]] * 6).capitalize() + "."


def rows(kind="multiclass", count=60, before=18, after=18, seed=0):
    """Documents whose labels are told by a clue that follows `before` words of filler."""
    rng = random.Random(seed)
    names = list(CLUES)[: 2 if kind == "binary" else 3]
    for number in range(count):
        if kind == "multilabel":
            labels = [name for bit, name in enumerate(names) if number >> bit & 1]
        else:
            labels = [names[number % len(names)]]
        text = " ".join([filler(rng, before), *map(clue, labels), filler(rng, rng.randint(9, after))])
        yield {"id": f"doc{number}", "text": text, "label": labels if kind == "multilabel" else labels[0]}


def write_rows(path, table):
    path.write_text("".join(json.dumps(row) + "\n" for row in table), encoding="utf-8")
    return path


def read_rows(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def result_of(run):
    return json.loads((run / "result.json").read_text(encoding="utf-8"))


def probabilities(table):
    return np.array([list(row["probabilities"].values()) for row in table])
