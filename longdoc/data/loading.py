"""From a data set's settings to a checked corpus in three splits."""

import inspect
import pkgutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator, validate_call

from longdoc.data.cleaning import Note, cleaned, natural_key, some
from longdoc.data.corpus import SPLITS, Corpus, Document, Task
from longdoc.data.splits import split_documents, subset
from longdoc.errors import LongdocError, invalid_settings


class DatasetSettings(BaseModel):
    """The keys that every data set shares. The extra keys belong to its loader."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    name: str
    target: str = Field(alias="_target_")
    language: str = "auto"
    multilabel: bool = False
    none_class: bool = False
    split_seed: int = 0
    validation_share: float = Field(0.1, gt=0, lt=1)
    test_share: float = Field(0.2, gt=0, lt=1)

    @model_validator(mode="after")
    def _leaves_documents_to_train_on(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("dataset.validation_share and dataset.test_share must add up to less than 1")
        return self


def load_corpus(
    dataset: Mapping[str, Any], *, train: int | None = None, validation: int | None = None, test: int | None = None
) -> Corpus:
    """Load, check and split a data set. `train`, `validation` and `test` limit the documents of each split."""
    notes: list[str] = []
    try:
        settings = DatasetSettings.model_validate(dict(dataset))
        documents = list(_call_loader(settings, notes.append))
    except ValidationError as error:
        raise invalid_settings(error, "dataset") from None

    multilabel = settings.multilabel or any(d.listed or len(d.labels or ()) > 1 for d in documents)
    if settings.none_class and not multilabel:
        raise LongdocError("dataset.none_class=true cannot work: it is for multi-label data.")
    documents = cleaned(documents, multilabel, notes.append)
    classes = tuple(sorted(_classes(documents), key=natural_key))
    if len(classes) < 2:
        found = f"only the class {classes[0]}" if classes else "no document with both a text and a label"
        raise LongdocError(" ".join([f"The data set has {found}. A classifier needs two classes or more.", *notes]))

    splits, split_notes = split_documents(
        documents, validation_share=settings.validation_share, test_share=settings.test_share, seed=settings.split_seed
    )
    _refuse_unusable_splits(splits, classes)
    notes += split_notes
    for split, limit in zip(SPLITS, (train, validation, test), strict=True):
        if limit is not None and limit < 1:
            raise LongdocError(f"A limit of {limit} {split} documents cannot work: each split needs one or more.")
        if limit is not None and limit < len(whole := splits[split]):
            splits[split] = subset(whole, limit, seed=settings.split_seed, keep_every_class=split == "train")
            kept = len(splits[split])
            notes.append(f"This scale keeps {kept:,} of {len(whole):,} {split} documents and leaves out the rest.")
    notes += _absent_class_notes(splits, classes)

    language = _language(splits["train"]) if settings.language == "auto" else settings.language
    task = Task(classes, multilabel, settings.none_class, language)
    return Corpus(settings.name, task, splits["train"], splits["validation"], splits["test"], notes)


def _call_loader(settings: DatasetSettings, note: Note) -> Iterable[Document]:
    try:
        loader = pkgutil.resolve_name(settings.target)
        parameters = inspect.signature(loader).parameters
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise LongdocError(f"dataset._target_={settings.target} is not a function that imports: {error}.") from error
    required = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    own = {
        key: value for key, value in (settings.model_extra or {}).items() if value is not None or key not in required
    }
    shared = {"multilabel": settings.multilabel, "split_seed": settings.split_seed, "note": note}
    checked = validate_call(config=ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True))(loader)
    return checked(**own | {key: value for key, value in shared.items() if key in parameters})


def _classes(documents: Iterable[Document]) -> set[str]:
    return {label for document in documents for label in document.labels or ()}


def _refuse_unusable_splits(splits: Mapping[str, list[Document]], classes: Sequence[str]) -> None:
    if empty := [split for split in SPLITS if not splits[split]]:
        raise LongdocError(
            f"Too few documents: none is left for {' or '.join(empty)}. There are "
            f"{sum(map(len, splits.values())):,} documents in {len(classes):,} classes. Train needs one of each class, "
            "and copies of a text and the documents of a group count as one. Add documents, or check dataset.label."
        )
    if len(trained := _classes(splits["train"])) < 2:
        found = f"only the class {trained.pop()}" if trained else "no label"
        raise LongdocError(f"The train split has {found}. A classifier needs two classes or more to learn from.")


def _absent_class_notes(splits: Mapping[str, list[Document]], classes: Sequence[str]) -> list[str]:
    effects = {
        "train": "The model cannot learn them.",
        "validation": "They play no part in choosing the model.",
        "test": "The test scores do not show how well they are found.",
    }
    notes = []
    for split, effect in effects.items():
        present = _classes(splits[split])
        if absent := [name for name in classes if name not in present]:
            notes.append(f"Classes too rare to appear in {split}, or given no document there: {some(absent)}. {effect}")
    return notes


def _language(documents: Sequence[Document]) -> str:
    """By the script that most letters are in."""
    sample = "".join(document.text[:1000] for document in documents[:: len(documents) // 200 + 1])
    scripts: Counter[str] = Counter()
    for character, count in Counter(sample).items():
        if character.isalpha():
            scripts[unicodedata.name(character, "").partition(" ")[0]] += count
    return {"ARABIC": "ar", "LATIN": "en"}.get(max(scripts, key=scripts.__getitem__, default=""), "other")
