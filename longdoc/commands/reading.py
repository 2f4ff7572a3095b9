"""The options that say how to read a user's files, for every verb that reads them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longdoc.data.corpus import Document
    from longdoc.inference.classifier import Classifier

_LIST_OPTIONS = {
    "text": "the column of texts (default: text); repeat it to join several",
    "label": "the column of labels (default: label); repeat it if each class has a column",
}
_OPTIONS = {
    "id": "the column of ids (default: id, if there is one)",
    "encoding": "the encoding of the files, such as cp1256 (default: detected)",
    "separator": "the character between the columns of a CSV file (default: detected)",
    "sheet": "the sheet to read in a workbook",
    "subset": "the configuration of a Hugging Face data set",
}


def add_options(parser: ArgumentParser, *, training: bool = False) -> None:
    """`training` adds the options of a corpus that is yet to be split."""
    group = parser.add_argument_group("reading files")
    for name, summary in _LIST_OPTIONS.items():
        group.add_argument(f"--{name}", action="extend", type=_columns, metavar="COLUMN", help=summary)
    for name, summary in _OPTIONS.items():
        group.add_argument(f"--{name}", help=summary)
    if training:
        group.add_argument("--multilabel", action="store_true", help="a document can have several labels")
        group.add_argument(
            "--group", metavar="COLUMN", help="keep together the documents that have the same value in this column"
        )
        group.add_argument(
            "--date", metavar="COLUMN", help="hold out the documents with the newest dates in this column"
        )


def add_inputs(parser: ArgumentParser) -> None:
    """The positional argument `inputs`, and the options for reading them."""
    parser.add_argument(
        "inputs", nargs="+", metavar="input", help="a table, a document, a folder, or - for standard input"
    )
    add_options(parser)


def paths_and_overrides(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """A word with an equals sign is a setting, unless a file has that name."""
    overrides = [word for word in words if "=" in word and not Path(word).exists()]
    return [word for word in words if word not in overrides], overrides


def _columns(typed: str) -> list[str]:
    """One name, or a list as `run` takes it: [title,body]."""
    is_list = typed.startswith("[") and typed.endswith("]")
    return [name.strip().strip("'\"") for name in typed[1:-1].split(",")] if is_list else [typed]


def given(options: Namespace) -> dict[str, Any]:
    """The options that the user gave, under the names that they have in `dataset` and in ReadOptions."""
    names = (*_LIST_OPTIONS, *_OPTIONS, "multilabel", "group", "date")
    values = {name: value for name in names if (value := getattr(options, name, None))}
    return values | {name: values[name][0] for name in _LIST_OPTIONS if len(values.get(name, ())) == 1}


def documents(options: Namespace, classifier: Classifier, *, labelled: bool) -> Iterator[Document]:
    """Stream the documents of `options.inputs`, read as the model's training documents were."""
    from longdoc.data.readers import ReadOptions, read_documents

    named: dict[str, Any] = given(options) | {"multilabel": classifier.task.multilabel}
    remembered = {role: one for role, one in classifier.columns.items() if role not in named}
    how = ReadOptions(**named, remembered=remembered, classes=classifier.classes, output=options.output)
    return read_documents(options.inputs, how, labelled=labelled)
