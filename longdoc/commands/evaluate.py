"""`longdoc evaluate`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from longdoc.commands import Verbs, add_verb, model, reading
from longdoc.commands.printing import print_result


def add(verbs: Verbs) -> None:
    parser = add_verb(
        verbs, "evaluate", _evaluate, "score a model on labelled documents, and list its most confident mistakes"
    )
    model.add_options(parser)
    reading.add_inputs(parser)
    parser.add_argument("-o", "--output", type=Path, help="a .jsonl, .csv or .html file for the predictions")
    parser.add_argument("--evidence", type=int, default=0, metavar="K", help="add the K strongest passages")
    parser.add_argument("--mistakes", type=int, default=10, metavar="N", help="how many to list (default: 10)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _evaluate(options: Namespace) -> None:
    from longdoc.results import evaluation
    from longdoc.results.predictions import check_output, write_predictions

    check_output(options.output, options.inputs)
    classifier = model.load(options)
    task, saved, rows, seen = classifier.task, classifier.saved, [], []
    documents = evaluation.with_known_labels(reading.documents(options, classifier, labelled=True), task)
    stream = evaluation.announced(classifier.stream(documents, options.evidence, options.batch_size), saved.max_words)

    def kept() -> Iterator[tuple[dict, str]]:
        for row, text, was_seen in evaluation.with_seen(stream, saved.training_data.get("signatures")):
            rows.append(row)
            seen.append(was_seen)
            yield row, text

    if options.output:
        write_predictions(kept(), options.output, task.classes)
    else:
        sum(1 for _ in kept())
    result = evaluation.evaluate(rows, seen, task, options.mistakes)
    print_result(result, evaluation.format_evaluation(result), options.json)
