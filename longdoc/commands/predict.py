"""`longdoc predict`."""

from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb, model, reading


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "predict", _predict, "label new documents")
    model.add_options(parser)
    reading.add_inputs(parser)
    parser.add_argument("-o", "--output", type=Path, help="a .jsonl, .csv or .html file for the predictions")
    parser.add_argument("--evidence", type=int, default=0, metavar="K", help="add the K strongest passages")


def _predict(options: Namespace) -> None:
    from longdoc.results.evaluation import announced
    from longdoc.results.predictions import check_output, write_predictions

    check_output(options.output, options.inputs)
    classifier = model.load(options)
    documents = reading.documents(options, classifier, labelled=False)
    rows = classifier.stream(documents, options.evidence, options.batch_size)
    write_predictions(announced(rows, classifier.saved.max_words), options.output, classifier.classes)
