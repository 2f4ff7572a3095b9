"""From a data set's settings to a checked corpus in three splits, or in folds."""

import inspect
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator, validate_call

from longdoc.data import benchmark_splits
from longdoc.data.cleaning import Note, cleaned, natural_key, some
from longdoc.data.corpus import SPLITS, Corpus, Document, Task
from longdoc.data.language import detect_language
from longdoc.data.splits import carve_validation, fold_numbers, split_documents, subset
from longdoc.errors import LongdocError, invalid_settings
from longdoc.process import seldom_collecting

Limits = Mapping[str, int | None]  # the most documents of each split

_COUNT_AS_ONE = "Copies and near-copies of a text count as one, and so do the documents of a group."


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
    test_share: float = Field(0.2, ge=0, lt=1)
    folds: int | None = Field(None, ge=2, le=100)
    benchmark: bool  # it keeps its own protocol, with any near-copies that span its splits

    @classmethod
    def of(cls, dataset: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(dataset))
        except ValidationError as error:
            raise invalid_settings(error, "dataset") from None

    @model_validator(mode="before")
    @classmethod
    def _built_in_corpora_are_benchmarks(cls, values: dict[str, Any]) -> dict[str, Any]:
        module = str(values.get("_target_")).rpartition(".")[0]
        built_in = module.startswith("longdoc.data.corpora.") and module != "longdoc.data.corpora.files"
        return values | {"benchmark": built_in} if values.get("benchmark") is None else values

    @model_validator(mode="after")
    def _leaves_documents_to_train_on(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("dataset.validation_share and dataset.test_share must add up to less than 1")
        return self


def load_corpus(
    dataset: Mapping[str, Any], *, train: int | None = None, validation: int | None = None, test: int | None = None
) -> Corpus:
    """Load, check and split a data set. `train`, `validation` and `test` limit the documents of each split.

    With `folds`, `test` holds every document with its `fold`, for `fold_corpora` to divide. `train` and `validation`
    then hold them all again, for a final model that is never scored on `test`.
    """
    settings = DatasetSettings.of(dataset)
    notes: list[str] = []
    try:
        with seldom_collecting():  # every row is kept, so searching them for garbage is time lost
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

    limits = dict(zip(SPLITS, (train, validation, test), strict=True))
    for split, limit in limits.items():
        if limit is not None and limit < 1:
            raise LongdocError(f"A limit of {limit} {split} documents cannot work: each split needs one or more.")
    if settings.folds:
        documents = _folded(documents, settings, limits, notes.append)
        splits = _with_validation(documents, documents, settings, classes)
    else:
        splits = _split(documents, settings, limits, classes, notes.append)

    language = settings.language
    if language == "auto":
        language = detect_language([document.text for document in splits["train"]])
    task = Task(classes, multilabel, settings.none_class, language)
    return Corpus(settings.name, task, splits["train"], splits["validation"], splits["test"], notes)


def fold_corpora(corpus: Corpus, dataset: Mapping[str, Any]) -> list[Corpus]:
    """One corpus for each fold of a data set that was loaded with `folds`. Every document is in one test split."""
    settings = DatasetSettings.of(dataset)
    corpora = []
    for fold in range(settings.folds or 0):
        rest = [document for document in corpus.test if document.fold != fold]
        test = [document for document in corpus.test if document.fold == fold]
        splits = _with_validation(rest, test, settings, corpus.task.classes, f" in fold {fold + 1}")
        corpora.append(Corpus(corpus.name, corpus.task, splits["train"], splits["validation"], test))
    return corpora


def _with_validation(
    learnt: list[Document], test: list[Document], settings: DatasetSettings, classes: Sequence[str], where: str = ""
) -> dict[str, list[Document]]:
    train, validation = carve_validation(learnt, settings.validation_share, settings.split_seed)
    _refuse_unusable_splits({"train": train, "validation": validation}, classes, where)
    return {"train": train, "validation": validation, "test": test}


def _split(
    documents: list[Document], settings: DatasetSettings, limits: Limits, classes: Sequence[str], note: Note
) -> dict[str, list[Document]]:
    splits, notes = split_documents(
        documents,
        validation_share=settings.validation_share,
        test_share=settings.test_share,
        seed=settings.split_seed,
        benchmark=settings.benchmark,
    )
    wanted = {split: found for split, found in splits.items() if found or split != "test" or settings.test_share}
    try:
        _refuse_unusable_splits(wanted, classes)
    except LongdocError as error:
        raise LongdocError(" ".join([str(error), *notes])) from None
    for text in notes:
        note(text)
    wanted = {split: _limited(found, limits[split], split, settings, note) for split, found in wanted.items()}
    for text in _absent_class_notes(wanted, classes):
        note(text)
    return splits | wanted


def _folded(documents: list[Document], settings: DatasetSettings, limits: Limits, note: Note) -> list[Document]:
    assert settings.folds
    if any(document.split for document in documents):
        note("Cross-validation puts all documents together, so the given splits are not used.")
    published = {document.fold for document in documents}
    limit = None if None in limits.values() else sum(filter(None, limits.values()))
    documents = _limited(documents, limit, "labelled", settings, note)
    if published == {document.fold for document in documents} == set(range(settings.folds)):
        note("The folds are the published ones.")
        numbers = [document.fold for document in documents]
    else:
        if None not in published:
            note(f"The data set's {len(published)} published folds are not used.")
        numbers = fold_numbers(documents, settings.folds, settings.split_seed).tolist()
    if len(set(numbers)) < settings.folds:
        raise LongdocError(
            f"dataset.folds={settings.folds} cannot work: the {len(documents):,} documents fill only "
            f"{len(set(numbers))}. {_COUNT_AS_ONE} Use fewer folds, or add documents."
        )
    return [replace(one, split=None, fold=number) for one, number in zip(documents, numbers, strict=True)]


def _limited(
    documents: list[Document], limit: int | None, kind: str, settings: DatasetSettings, note: Note
) -> list[Document]:
    if limit is None or limit >= len(documents):
        return documents
    draw = benchmark_splits.subset if settings.benchmark else subset
    kept = draw(documents, limit, seed=settings.split_seed, keep_every_class=kind not in ("validation", "test"))
    note(f"This scale keeps {len(kept):,} of {len(documents):,} {kind} documents and leaves out the rest.")
    return kept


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


def _refuse_unusable_splits(splits: Mapping[str, list[Document]], classes: Sequence[str], where: str = "") -> None:
    if empty := [split for split, found in splits.items() if not found]:
        raise LongdocError(
            f"Too few documents: none is left for {' or '.join(empty)}{where}. There are "
            f"{sum(map(len, splits.values())):,} documents in {len(classes):,} classes. Train needs one of each class. "
            f"{_COUNT_AS_ONE} Add documents, or check dataset.label."
        )
    if len(trained := _classes(splits["train"])) < 2:
        found = f"only the class {trained.pop()}" if trained else "no label"
        raise LongdocError(f"The train split{where} has {found}. A classifier needs two classes or more to learn from.")


def _absent_class_notes(splits: Mapping[str, list[Document]], classes: Sequence[str]) -> list[str]:
    effects = {
        "train": "The model cannot learn them.",
        "validation": "They play no part in choosing the model.",
        "test": "The test scores do not show how well they are found.",
    }
    notes = []
    for split, found in splits.items():
        present, effect = _classes(found), effects[split]
        if absent := [name for name in classes if name not in present]:
            notes.append(f"Classes too rare to appear in {split}, or given no document there: {some(absent)}. {effect}")
    return notes
