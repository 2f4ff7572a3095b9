"""`longdoc review`."""

import logging
from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb, model, reading
from longdoc.errors import LongdocError

logger = logging.getLogger(__name__)


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "review", _review, "list the labels of a run's data that are likely wrong")
    model.add_options(parser)
    parser.add_argument(
        "inputs", nargs="*", metavar="data", help="the training files; with them, each row shows passages"
    )
    parser.add_argument("--count", type=int, metavar="N", help="list only the N most doubtful")
    parser.add_argument("-o", "--output", type=Path, help="a .jsonl, .csv or .html file for the list")
    reading.add_options(parser)


def _review(options: Namespace) -> None:
    from longdoc.data.cleaning import some
    from longdoc.results import labels_in
    from longdoc.results.predictions import check_output, write_predictions

    if options.count is not None and options.count < 1:
        raise LongdocError("--count must be at least 1.")
    check_output(options.output, options.inputs)
    classifier = model.load(options)
    held_out, doubtful = classifier.held_out, classifier.review()
    rows, texts = {row["id"]: row for row in doubtful[: options.count]}, {}
    for document in reading.documents(options, classifier, labelled=True) if options.inputs else ():
        if row := rows.get(document.id):
            given, preferred = labels_in(row["label"]), labels_in(row["prediction"])
            disputed = [one for one in preferred if one not in given] + [one for one in given if one not in preferred]
            row["evidence"], texts[document.id] = classifier.evidence(document.text, disputed), document.text
    if options.inputs and (missing := [name for name in rows if name not in texts]):
        logger.warning("Documents with no passages, as the data lacks their ids: %d (%s).", len(missing), some(missing))
    write_predictions(((row, texts.get(name, "")) for name, row in rows.items()), options.output, classifier.classes)

    logger.info("%s", f"The model prefers another label for {len(doubtful):,} of {len(held_out.ids):,} documents.")
    if not (record := classifier.saved.track_record) or len(held_out.ids) < record.documents[1]:
        logger.info("Only held-out documents can be reviewed. To review them all, train with dataset.folds=5.")
