"""`longdoc predict`."""

import sys
import time
from argparse import Namespace
from functools import partial
from pathlib import Path

from longdoc.commands import Verbs, add_verb, model, reading


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "predict", _predict, "label new documents")
    model.add_options(parser)
    reading.add_inputs(parser)
    parser.add_argument("-o", "--output", type=Path, help="a .jsonl, .csv or .html file for the predictions")
    parser.add_argument(
        "--evidence", type=int, default=0, metavar="K", help="add the K strongest passages for each predicted label"
    )
    parser.add_argument(
        "--accuracy",
        type=float,
        metavar="SHARE",
        help="mark rows as accepted so that at least this share of them is right, such as 0.98",
    )


def _predict(options: Namespace) -> None:
    started = time.perf_counter()
    from longdoc.inference.workers import on_all_cores
    from longdoc.results.evaluation import announced
    from longdoc.results.predictions import check_output, write_predictions
    from longdoc.results.tally import Tally

    check_output(options.output, options.inputs)
    classifier, tally = model.load(options), Tally(started)
    documents = reading.documents(options, classifier, labelled=False)
    shown = partial(announced, max_words=classifier.saved.max_words, bar=sys.stderr.isatty())
    predict = partial(
        classifier.stream, evidence=options.evidence, batch_size=options.batch_size, accuracy=options.accuracy
    )
    predict(())  # refuses bad options before anything is read or written
    if not classifier.saved.model.has_encoder():
        predict = partial(on_all_cores, predict, options.batch_size)
    if options.output is None:
        write_predictions(shown(tally.counted(predict(documents))), None, classifier.classes)
    else:
        from longdoc.inference.journal import resumed, unfinished

        with unfinished(options.output) as folder:
            rows = tally.counted(resumed(documents, predict, folder, _key(options)))
            write_predictions(shown(rows), options.output, classifier.classes, scratch=folder)
    print(tally.summary(), file=sys.stderr)


def _key(options: Namespace) -> str:
    """All that a document's row depends on. A model's manifest holds the hashes of its files."""
    from longdoc.inference.model_folder import MANIFEST
    from longdoc.storage import digest, expanded

    run, package = expanded(options.run), Path(__file__).parents[1]
    manifests = [path.read_bytes().hex() for path in (run / "model" / MANIFEST, run / MANIFEST) if path.is_file()]
    code = [path.stat().st_size for path in sorted(package.rglob("*.py"))]  # another version gives other rows
    chosen = [getattr(options, name) for name in ("evidence", "accuracy", "threshold", "device", "precision")]
    return digest([manifests[0], code, chosen])
