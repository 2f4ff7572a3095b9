"""One epoch of training and one pass of prediction: by longdoc, the tuned Hugging Face Trainer and BELT."""

import os
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from common import job_of, timed

from longdoc.data.corpus import Document, Task
from longdoc.encoder.hardware import DTYPES, default_device
from longdoc.encoder.loading import pretrained_model
from longdoc.encoder.longformer import convert
from longdoc.inference.classifier import Classifier
from longdoc.inference.model_folder import save_model
from longdoc.training.base import TrainingData, Workspace
from longdoc.training.fit import fit
from longdoc.training.placement import Placement

Seconds = dict[str, float]  # by phase
_warm = False


@dataclass(frozen=True)
class Work:
    texts: list[str]
    encoder: str
    method: str
    max_tokens: int
    batch_size: int
    precision: str
    scratch: Path


def measure(contestant: str, work: Work) -> Seconds:
    global _warm
    if not _warm:
        _warm = True
        measure(contestant, replace(work, texts=[text[:1000] for text in (work.texts * 2)[:2]]))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    work = replace(work, scratch=Path(tempfile.mkdtemp(dir=work.scratch)))
    name, _, like_for_like = contestant.partition(", ")
    if name in ("longdoc", "hybrid"):
        return _longdoc(work if name == "longdoc" else replace(work, method=name, max_tokens=128))
    return (_trainer if name == "Trainer" else _belt)(
        work, {"attention_probs_dropout_prob": 0.0} if like_for_like else {}
    )


def _longdoc(work: Work) -> Seconds:
    """Default settings, through the code of a real run: the token cache, Lightning, and keeping the best weights."""
    os.environ["LONGDOC_CACHE"] = str(work.scratch)
    arguments = [f"method={work.method}", f"method.max_tokens={work.max_tokens}", f"encoder.name={work.encoder}"]
    if work.method == "fusion":
        arguments.append("method.pooling=mean")  # as BELT pools
    job = job_of(
        *arguments, "train.epochs=1", f"train.batch_size={work.batch_size}", "trainer.enable_progress_bar=false"
    )
    train = [Document(str(row), text, (str(row % 2),)) for row, text in enumerate(work.texts)]
    data = TrainingData(Task(("0", "1")), train, [Document("a", "a", ("0",)), Document("b", "b", ("1",))])
    fitted, placement = fit(data, job, Workspace(work.scratch, work.scratch, work.scratch)), Placement.of(job)
    seconds, folder = {"training": fitted.seconds}, Path(tempfile.mkdtemp(dir=work.scratch))
    save_model(fitted.saved, folder)
    phases = {"prediction": None} | ({"prediction in int8": "int8"} if placement.device.type == "cpu" else {})
    for phase, precision in phases.items():
        classifier = Classifier.load(folder, precision=precision)
        classifier.predict(work.texts[:1])  # like the peers', its time leaves out loading the encoder
        seconds[phase] = timed(partial(classifier.predict, work.texts))[0]
    return seconds


class _SortedTrainer(transformers.Trainer):
    """Takes the inputs in the order given. On a small sample, group_by_length would barely group them."""

    def _get_train_sampler(self, *_: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)


def tuned_trainer(model: Any, tokenizer: Any, precision: str, batch_size: int, **options: Any) -> Any:
    """It pads by batch, and takes the machine's best precision. Give it `sorted_rows`."""
    arguments = transformers.TrainingArguments(
        per_device_train_batch_size=batch_size,
        per_device_eval_batch_size=batch_size,
        bf16=precision == "bf16",
        fp16=precision == "16",
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    trainer = _SortedTrainer(model, arguments, data_collator=transformers.DataCollatorWithPadding(tokenizer))
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def sorted_rows(tokenizer: Any, texts: list[str], labels: list[Any], max_tokens: int) -> list[dict[str, Any]]:
    encoded = tokenizer(texts, truncation=True, max_length=max_tokens)["input_ids"]
    rows = [{"input_ids": ids, "labels": label} for ids, label in zip(encoded, labels, strict=True)]
    return sorted(rows, key=lambda row: -len(row["input_ids"]))


def _trainer(work: Work, changes: dict[str, float]) -> Seconds:
    name, tokenizer = work.encoder, transformers.AutoTokenizer.from_pretrained(work.encoder)
    if work.method == "longformer":
        name = str(work.scratch / "longformer")
        convert(pretrained_model(work.encoder), work.max_tokens, None).save_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=2, dtype=torch.float32, **changes
    )
    options = {"output_dir": str(work.scratch), "num_train_epochs": 1}
    trainer = tuned_trainer(model, tokenizer, work.precision, work.batch_size, **options)

    def encode() -> list[dict[str, Any]]:
        return sorted_rows(tokenizer, work.texts, [row % 2 for row in range(len(work.texts))], work.max_tokens)

    def train() -> None:
        trainer.train_dataset = encode()
        trainer.train()

    seconds = {"training": timed(train)[0]}
    return seconds if changes else seconds | {"prediction": timed(lambda: trainer.predict(encode()))[0]}


def _belt(work: Work, changes: dict[str, float]) -> Seconds:
    """Its longest chunks with no overlap, which is the least work that reads everything."""
    from belt_nlp.bert import BertNN
    from belt_nlp.bert_classifier_with_pooling import BertClassifierWithPooling

    device, network = default_device(), BertNN(transformers.AutoModel.from_pretrained(work.encoder, **changes), 2)
    network.linear = torch.nn.Linear(network.model.config.hidden_size, 2)  # BELT's own is always 768 wide
    belt = BertClassifierWithPooling(
        *(2, 2, 5e-5, 1),  # labels, documents in a batch, rate, epochs
        chunk_size=510,
        stride=510,
        minimal_chunk_length=1,
        neural_network=network,
        pretrained_model_name_or_path=work.encoder,
        device=str(device),
    )
    network.forward = torch.autocast(device.type, DTYPES[work.precision], work.precision != "32")(network.forward)
    seconds = {"training": timed(lambda: belt.fit(work.texts, [row % 2 for row in range(len(work.texts))]))[0]}
    return seconds if changes else seconds | {"prediction": timed(lambda: belt.predict_scores(work.texts))[0]}
