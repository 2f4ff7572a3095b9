"""`longdoc suggest`."""

import logging
from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb, model, reading

logger = logging.getLogger(__name__)


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "suggest", _suggest, "choose the unlabelled documents that are most worth labelling")
    model.add_options(parser)
    reading.add_inputs(parser)
    parser.add_argument("--count", type=int, default=50, metavar="N", help="how many to choose (default: 50)")
    parser.add_argument("-o", "--output", type=Path, help="a new .jsonl or .csv file, with a label to fill in")


def _suggest(options: Namespace) -> None:
    from longdoc.inference.suggestions import worth_labelling
    from longdoc.results.evaluation import announced
    from longdoc.results.to_label import check_output, write_to_label

    check_output(options.output)
    classifier = model.load(options)
    documents = reading.documents(options, classifier, labelled=False)
    rows = announced(classifier.stream(documents, batch_size=options.batch_size), classifier.saved.max_words)
    chosen = worth_labelling(rows, classifier.saved, options.count)
    write_to_label(chosen, options.output, classifier.columns)
    logger.info(
        "Chose %d documents. Fill in their labels, and give the file to `longdoc train` after your earlier ones.",
        len(chosen),
    )
