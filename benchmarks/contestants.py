"""One epoch of training and one pass of prediction, by longdoc and by the Hugging Face Trainer."""

import os
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers

from longdoc.classifier import Classifier
from longdoc.config import Composer
from longdoc.data.corpus import Corpus, Document, Task
from longdoc.encoder.loading import pretrained_model
from longdoc.encoder.longformer import convert
from longdoc.methods.base import configured_method
from longdoc.model_folder import SavedModel
from longdoc.settings import Job
from longdoc.training.placement import Placement, TrainerSettings
from longdoc.training.stages import StageRunner
from longdoc.training.tracking import Tracker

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


def measure(contestant: str, work: Work) -> tuple[float, float]:
    """Seconds of training, and of prediction."""
    global _warm
    if not _warm:
        _warm = True
        measure(contestant, replace(work, texts=work.texts[: work.batch_size]))
    work = replace(work, scratch=Path(tempfile.mkdtemp(dir=work.scratch)))
    return _longdoc(work) if contestant == "longdoc" else _trainer(work, contestant)


def _timed(action: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = action()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def _longdoc(work: Work) -> tuple[float, float]:
    """Default settings, through the code of a real run: the token cache, Lightning, and keeping the best weights."""
    os.environ["LONGDOC_CACHE"] = str(work.scratch)
    arguments = [f"method={work.method}", f"method.max_tokens={work.max_tokens}", f"encoder.name={work.encoder}"]
    arguments += ["train.epochs=1", f"train.batch_size={work.batch_size}", f"output={work.scratch}"]
    job = Job.checked(Composer().grid([*arguments, "trainer.enable_progress_bar=false"], False)[0].settings)
    train = [Document(str(row), text, (str(row % 2),)) for row, text in enumerate(work.texts)]
    corpus = Corpus("speed", Task(("0", "1")), train, [Document("a", "a", ("0",)), Document("b", "b", ("1",))], [])
    placement = Placement.of(TrainerSettings.checked(job.trainer))
    method = configured_method(job).create(job, corpus.task)
    method.run_on(placement.device, placement.precision, None)
    runner = StageRunner(job, corpus, method, placement, Tracker(), work.scratch, work.scratch)
    training, logits = _timed(lambda: method.fit(runner))
    classifier = Classifier(SavedModel(method.eval(), runner.decide(logits)[0], None, placement.precision))
    return training, _timed(lambda: classifier.predict(work.texts))[0]


class _SortedTrainer(transformers.Trainer):
    """Takes the inputs in the order given. On a small sample, group_by_length would barely group them."""

    def _get_train_sampler(self, *_: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)


def _trainer(work: Work, contestant: str) -> tuple[float, float]:
    """`shipped` pads to the maximum length. `tuned` sorts by length, pads by batch, and takes the best precision."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tuned, name = contestant != "shipped", work.encoder
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if work.method == "longformer":
        name = str(work.scratch / "longformer")
        convert(pretrained_model(work.encoder), work.max_tokens, None).save_pretrained(name)
    dropout = {"attention_probs_dropout_prob": 0.0} if contestant == "tuned_no_dropout" else {}
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=2, **dropout)

    def encode() -> list[dict[str, Any]]:
        padding = False if tuned else "max_length"
        encoded = tokenizer(work.texts, truncation=True, max_length=work.max_tokens, padding=padding)
        pairs = enumerate(zip(encoded["input_ids"], encoded["attention_mask"], strict=True))
        rows = [{"input_ids": ids, "attention_mask": mask, "labels": row % 2} for row, (ids, mask) in pairs]
        return sorted(rows, key=lambda row: -len(row["input_ids"])) if tuned else rows

    arguments = transformers.TrainingArguments(
        str(work.scratch),
        num_train_epochs=1,
        per_device_train_batch_size=work.batch_size,
        per_device_eval_batch_size=work.batch_size,
        bf16=tuned and work.precision == "bf16",
        fp16=tuned and work.precision == "16",
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = _SortedTrainer(model, arguments, data_collator=transformers.DataCollatorWithPadding(tokenizer))
    trainer.remove_callback(transformers.PrinterCallback)

    def train() -> None:
        trainer.train_dataset = encode()
        trainer.train()

    return _timed(train)[0], _timed(lambda: trainer.predict(encode()))[0]
