"""The `longdoc` command. Each verb imports what it needs when it runs, so that help is instant."""

import argparse
import importlib
import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from longdoc import run
from longdoc.errors import LongdocError
from longdoc.process import as_command, import_from

if TYPE_CHECKING:
    from longdoc.data.corpus import Document
    from longdoc.inference.classifier import Classifier

_COLUMN_OPTIONS = {
    "text": "the column of texts (default: text)",
    "id": "the column of ids (default: id, if there is one)",
    "encoding": "such as cp1256 (default: detected)",
    "separator": "of a CSV file (default: detected)",
    "sheet": "of an xlsx file",
    "subset": "of a Hugging Face data set",
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if list(arguments[:1]) == ["run"]:
        return run.main(arguments[1:])
    options = _parser().parse_args(arguments)
    with as_command():
        from longdoc.progress import show_notices

        show_notices()
        options.action(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("longdoc", description="Classify documents longer than a BERT's 512 tokens.")
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")

    def verb(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        command = verbs.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        return command

    verb("run", None, "train and evaluate one job, or with -m a sweep")
    predict = verb("predict", _predict, "label new documents")
    evaluate = verb("evaluate", _evaluate, "score a model on labelled documents, and list its most confident mistakes")
    for command in (predict, evaluate):
        command.add_argument("run", type=Path, help="a run folder, or its model folder")
        command.add_argument("inputs", nargs="+", metavar="input", help="a table, a document or a folder")
        command.add_argument("-o", "--output", type=Path, help="a .jsonl, .csv or .html file for the predictions")
        command.add_argument("--evidence", type=int, default=0, metavar="K", help="add the K strongest passages")
        command.add_argument("--threshold", type=float, help="replace a multi-label model's own thresholds")
        command.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
        command.add_argument("--precision", help="32, bf16, 16, or int8 for speed on a CPU (default: the run's)")
        command.add_argument("--batch-size", type=int, default=64, help="documents held at once (default: 64)")
        command.add_argument("--batch-tokens", type=int, help="tokens in the encoder at once")
        command.add_argument("--plugin", metavar="MODULE", help="import the module that defines your own method")
        for name, summary in _COLUMN_OPTIONS.items():
            command.add_argument(f"--{name}", help=summary)
    evaluate.add_argument("--label", help="the column of labels (default: label)")
    evaluate.add_argument("--mistakes", type=int, default=10, metavar="N", help="how many to list (default: 10)")
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    report = verb("report", _report, "compare finished runs")
    report.add_argument("paths", nargs="+", type=Path, metavar="path", help="a sweep folder or a run folder")
    report.add_argument("-o", "--output", type=Path, help="the folder to write to (default: the sweep's, or report)")
    report.add_argument("--margin", type=float, default=0.02, help="macro F1 that counts as no loss (default: 0.02)")

    audit = verb("audit", _audit, "what to know about a corpus before training")
    audit.add_argument("source", help="a table, a folder, or the name of a data set such as ecthr")
    audit.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for run, such as dataset.text=body")
    audit.add_argument("-cd", "--config-dir", type=Path, action="append", default=[], help="your own config groups")
    audit.add_argument("--json", action="store_true", help="print JSON")

    export = verb("export", _export, "write a model's encoder as a folder that transformers loads")
    export.add_argument("run", type=Path, help="a run folder, or its model folder")
    export.add_argument("folder", type=Path, help="a new folder")

    dashboard = verb("dashboard", _dashboard, "save a W&B workspace that compares your runs")
    dashboard.add_argument("--entity", help="default: that of your login")
    dashboard.add_argument("--project", default="longdoc")

    cache = verb("cache", _cache, "show or empty the cache, which holds recoverable text")
    cache.add_argument("what", choices=["path", "clear"])
    return parser


def _classifier(options: argparse.Namespace) -> "Classifier":
    sources = [Path(source) for source in options.inputs if Path(source).exists()]
    if options.output and options.output.exists() and any(map(options.output.samefile, sources)):
        raise LongdocError(f"{options.output} is an input. Choose another --output.")

    from longdoc.inference.classifier import Classifier

    if options.plugin:
        sys.path.append(str(Path.cwd()))
        try:
            importlib.import_module(options.plugin)
        except ImportError as error:
            raise LongdocError(f"Cannot import --plugin {options.plugin}: {error}") from error
    names = ("device", "precision", "threshold", "batch_tokens")
    return Classifier.load(options.run, **{name: getattr(options, name) for name in names})


def _documents(options: argparse.Namespace, labelled: bool, multilabel: bool = False) -> Iterator["Document"]:
    from longdoc.data.readers import ReadOptions, read_documents

    given = {name: value for name in (*_COLUMN_OPTIONS, "label") if (value := getattr(options, name, None))}
    how = ReadOptions(**given, multilabel=multilabel)
    sources = [read_documents(source, how, labelled=labelled) for source in options.inputs]
    return itertools.chain.from_iterable(sources)


def _predict(options: argparse.Namespace) -> None:
    from longdoc.results.evaluation import announced
    from longdoc.results.predictions import write_predictions

    classifier = _classifier(options)
    rows = classifier.stream(_documents(options, labelled=False), options.evidence, options.batch_size)
    write_predictions(announced(rows, classifier.model.max_words), options.output, classifier.classes)


def _evaluate(options: argparse.Namespace) -> None:
    from longdoc.results import evaluation
    from longdoc.results.predictions import write_predictions

    classifier = _classifier(options)
    task, rows = classifier.task, []
    documents = evaluation.with_known_labels(_documents(options, True, task.multilabel), task)
    stream = classifier.stream(documents, options.evidence, options.batch_size)

    def kept() -> Iterator[tuple[dict, str]]:
        for row, text in evaluation.announced(stream, classifier.model.max_words):
            rows.append(row)
            yield row, text

    if options.output:
        write_predictions(kept(), options.output, task.classes)
    else:
        sum(1 for _ in kept())
    result = evaluation.evaluate(rows, task, options.mistakes)
    print(json.dumps(result, ensure_ascii=False, indent=1) if options.json else evaluation.format_evaluation(result))


def _report(options: argparse.Namespace) -> None:
    from longdoc.results.report import write_report

    first, *others = options.paths
    output = options.output or (Path("report") if others or not first.is_dir() else first)
    print(f"{write_report(options.paths, output, margin=options.margin)}\nReport: {output / 'report.html'}")


def _audit(options: argparse.Namespace) -> None:
    from dataclasses import asdict

    from longdoc.config.composer import Composer
    from longdoc.config.settings import Job
    from longdoc.data.audit import audit, format_audit
    from longdoc.data.loading import load_corpus
    from longdoc.encoder.loading import token_counter

    import_from(options.config_dir)
    composer, source = Composer(options.config_dir), options.source
    if source in composer.options("dataset"):
        first = [f"dataset={source}"]
    else:
        first = [source] if source.startswith("dataset=") else ["dataset=files", f"dataset.path={source}"]
    job = Job.checked(composer.grid([*first, *options.overrides], sweeping=False)[0].settings | {"output": ""})
    corpus = load_corpus(job.dataset, train=job.scale.train, validation=job.scale.validation, test=job.scale.test)
    encoder = job.with_encoder(corpus.task.language, composer.encoders()).encoder.name
    found = audit(corpus, token_counter(encoder))
    print(json.dumps(asdict(found), ensure_ascii=False, indent=1) if options.json else format_audit(found))


def _export(options: argparse.Namespace) -> None:
    from longdoc.inference.export import export_encoder

    export_encoder(options.run, options.folder)
    print(f"Wrote {options.folder}")


def _dashboard(options: argparse.Namespace) -> None:
    from longdoc.training.dashboard import save_dashboard

    print(save_dashboard(options.entity, options.project))


def _cache(options: argparse.Namespace) -> None:
    from longdoc.storage import cache_root, clear_cache

    if options.what == "clear":
        clear_cache()
    print(f"Emptied {cache_root()}" if options.what == "clear" else cache_root())
