"""`longdoc evaluate`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from longdoc.commands import Verbs, add_verb, model, reading
from longdoc.commands.printing import print_result

if TYPE_CHECKING:
    from longdoc.data.corpus import Document
    from longdoc.inference.classifier import Classifier
    from longdoc.results.evaluation import Scored


def add(verbs: Verbs) -> None:
    parser = add_verb(
        verbs, "evaluate", _evaluate, "score a model on labelled documents, and list its most confident mistakes"
    )
    model.add_options(parser)
    reading.add_inputs(parser)
    parser.add_argument("--against", type=Path, metavar="RUN", help="compare with this model, on the same documents")
    parser.add_argument(
        "--accuracy", type=float, metavar="SHARE", help="also score the rows accepted at this accuracy, such as 0.98"
    )
    parser.add_argument("-o", "--output", type=Path, help="a .jsonl, .csv or .html file for the predictions")
    parser.add_argument("--evidence", type=int, default=0, metavar="K", help="add K passages for each predicted label")
    parser.add_argument("--mistakes", type=int, default=10, metavar="N", help="list N mistakes (default: 10)")
    parser.add_argument("--json", action="store_true", help="print JSON, with the scores of each class")


def _evaluate(options: Namespace) -> None:
    from longdoc.errors import LongdocError
    from longdoc.results import evaluation
    from longdoc.results.evaluation_text import format_evaluation
    from longdoc.results.predictions import check_output

    check_output(options.output, options.inputs)
    classifier = model.load(options)
    plain = Namespace(**vars(options) | {"run": options.against, "output": None, "evidence": 0, "accuracy": None})
    other = options.against and model.load(plain)
    if other and other.task.multilabel != classifier.task.multilabel:
        raise LongdocError("These models cannot be compared: one predicts a single label, and the other several.")
    documents = list(
        evaluation.with_known_labels(reading.documents(options, classifier, labelled=True), classifier.task)
    )
    scored = _scored(classifier, documents, options)
    result = evaluation.evaluate(scored, classifier.task, options.mistakes)
    if other:
        result["against"] = evaluation.compared(scored, _scored(other, documents, plain), classifier.task)
    print_result(result, format_evaluation(result), options.json)


def _scored(classifier: Classifier, documents: list[Document], options: Namespace) -> Scored:
    from longdoc.results import evaluation
    from longdoc.results.predictions import write_predictions

    saved, scored = classifier.saved, evaluation.Scored([], [])
    stream = classifier.stream(documents, options.evidence, options.batch_size, options.accuracy)
    signatures = saved.training_data.get("signatures")

    def kept() -> Iterator[tuple[dict, str]]:
        for row, text, seen in evaluation.with_seen(evaluation.announced(stream, saved.max_words), signatures):
            scored.rows.append(row)
            scored.seen.append(seen)
            yield row, text

    if options.output:
        write_predictions(kept(), options.output, classifier.classes)
    else:
        sum(1 for _ in kept())
    return scored
