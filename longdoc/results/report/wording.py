"""A comparison in words. Every format shows these same sentences, and escapes them itself."""

from collections.abc import Iterable, Iterator

from longdoc.results import duration
from longdoc.results.report.comparison import SCORE_TOLERANCE, ComparedMethod, Comparison, Report
from longdoc.results.report.grouping import group_by
from longdoc.results.statistics import Interval, Verdict
from longdoc.storage import digest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(interval: Interval, sign: str = "") -> str:
    return f"[{interval.low:{sign}.3f}, {interval.high:{sign}.3f}]"


def confidence(comparison: Comparison) -> str:
    return f"{100 * (1 - comparison.level):g}%"


def verdict(comparison: Comparison, row: ComparedMethod) -> str:
    claims = row.verdict in (Verdict.WORSE, Verdict.AS_GOOD)
    return f"{row.verdict} (one seed)" if claims and comparison.rests_on_one_seed(row) else row.verdict


def hardware_tag(comparison: Comparison, row: ComparedMethod) -> str:
    """A letter for the row's hardware, where the rows do not all share one."""
    return f" ({chr(ord('A') + comparison.hardware.index(row.hardware))})" if len(comparison.hardware) > 1 else ""


def headline(comparison: Comparison) -> str:
    best = comparison.best
    if len(comparison.rows) == 1:
        return f"{best.name} scores {best.scores.mean:.3f} macro F1 on test, with no other method to compare."
    if not (row := comparison.to_ship):
        return _best(comparison)
    if comparison.scores_clearly_less(row) and (close := comparison.close_to_best):
        return (
            f"Ship {close.name}, which scores {close.scores.mean:.3f} macro F1, or {row.name} if speed matters most: "
            f"it is the cheapest not shown to be worse, but it scores {row.scores.mean:.3f}."
        )
    return f"Ship {row.name}: it scores {row.scores.mean:.3f} macro F1, and is the cheapest not shown to be worse."


def _best(comparison: Comparison) -> str:
    return (
        f"{comparison.best.name} is best on validation, and scores {comparison.best.scores.mean:.3f} macro F1 on test."
    )


def findings(comparison: Comparison) -> Iterator[str]:
    if (row := comparison.to_ship) and len(comparison.rows) > 1:
        yield _best(comparison)
        if row.difference:
            own, other = (duration(one.cost.predict_seconds) for one in (row, comparison.best))
            risk = f" Its macro F1 could be up to {-row.difference.low:.3f} lower." * (row.difference.low < 0)
            yield f"{row.name} predicts the test set in {own}, where {comparison.best.name} takes {other}.{risk}"
        if (close := comparison.close_to_best) and close is not row:
            yield from _model_folder(close)
        yield from _model_folder(row)
    if as_good := comparison.with_verdict(Verdict.AS_GOOD):
        yield f"As good, to within {comparison.margin:g} macro F1: {_names(as_good)}."
        yield _cheapest(comparison)
    elif len(comparison.rows) > 1:
        yield f"No other method is shown to be as good, to within {comparison.margin:g} macro F1."
    if ahead := [row for row in comparison.rows if row.difference and row.difference.low > 0]:
        yield f"Better than it on test, though not on validation: {_names(ahead)}."
    if worse := comparison.with_verdict(Verdict.WORSE):
        yield f"Worse: {_names(worse)}."
    if undecided := comparison.with_verdict(Verdict.INCONCLUSIVE):
        yield f"Inconclusive: {_names(undecided)}. A verdict needs more seeds or more test documents."
    linear = comparison.linear
    floor = f"the linear model {linear.scores.mean:.3f}" if linear else "method=linear was not run"
    yield f"Floors: the majority class scores {comparison.majority.macro_f1:.3f}, and {floor}."


def warnings(comparison: Comparison) -> Iterator[str]:
    rows = comparison.rows
    if single := [row for row in rows if row.noise_unmeasured]:
        names = "every method" if len(single) == len(rows) > 1 else _names(single)
        yield (
            f"One seed leaves training noise unmeasured for {names}. Those intervals and verdicts describe "
            "the trained models, and another seed could overturn them. Run at least 3 seeds."
        )
    if unlearned := [row for row in rows if row.scores.mean <= comparison.majority.macro_f1 + SCORE_TOLERANCE]:
        yield f"No better than always answering the majority class: {_names(unlearned)}."
    if len({row.result.data.fingerprints.train for row in rows}) > 1:
        yield "The rows were trained on different documents, so a gap may come from the data."
    if len({row.result.data.fingerprints.validation for row in rows}) > 1:
        yield "The rows have different validation documents, so the choice of the best is not like for like."
    if len(comparison.hardware) > 1:
        yield "The rows ran on different hardware. Compare times and memory only where the letter is the same."
    if mixed := [row for row in rows if len({digest(run.result.versions) for run in row.runs}) > 1]:
        yield f"The seeds ran on different software versions for {_names(mixed)}."
    for row in rows:
        yield from _run_warnings(row)


def notes(comparison: Comparison) -> Iterator[str]:
    rows = comparison.rows
    yield from dict.fromkeys(note for row in rows for run in row.runs for note in run.result.data.notes)
    if comparison.encoders:
        yield f"Encoder: {', '.join(comparison.encoders)}."
    if max_words := comparison.best.runs[0].settings.get("scale.max_words"):
        yield f"At this scale no method reads more than {max_words} words of a document."
    for alike in group_by(rows, _unread):
        if alike[0].result.data.cut_documents:
            yield f"{_names(alike)} {_unread(alike[0])}"
    for row in rows:
        if len(row.search) > 1:
            yield f"{row.name} uses {row.search[0].searched}, the best on validation of {len(row.search)} settings."
        if len({run.result.hardware for run in row.runs}) > 1:
            yield f"{row.name} ran on several machines. Its cost counts only the runs on {row.hardware}."
    for first, *_ in group_by(rows, lambda row: row.hardware):
        yield f"Hardware{hardware_tag(comparison, first)}: {first.hardware}."


def legend(comparison: Comparison) -> str:
    return (
        f"Scores are macro F1 on {counted(len(comparison.key.truth), 'test document')}: the mean ± the standard "
        f"deviation over seeds. {confidence(comparison)} intervals allow for both documents and seeds, and those of "
        f"the differences from the best hold all together. As good means at most {comparison.margin:g} below the "
        "best. Times are for one run, and for predicting the test set."
    )


def report_warnings(report: Report) -> Iterator[str]:
    if report.unfinished:
        yield f"Unfinished, and left out: {', '.join(map(str, report.unfinished))}."
    if report.repeats:
        yield f"Left out, because the same job with the same seed counts once: {', '.join(map(str, report.repeats))}."
    for run in report.untested:
        if score := run.result.estimate:
            yield (
                f"{run.folder} has no test split, so it is not ranked. Its estimated macro F1 is {score.macro_f1:.3f} "
                f"[{score.low:.3f}, {score.high:.3f}]."
            )
    if report.untested:
        yield "To compare methods on all of a corpus, run them with dataset.folds=5."
    if len(report.comparisons) > 1:
        yield f"The runs used {len(report.comparisons)} different test sets. Scores are ranked only within each."


def _model_folder(row: ComparedMethod) -> Iterator[str]:
    """Of the seed that is best on validation, among those that kept their model."""
    if kept := [run for run in row.runs if (run.folder / "model").is_dir()]:
        yield f"The model of {row.name} is in {max(kept, key=lambda run: run.result.validation.macro_f1).folder}."


def _cheapest(comparison: Comparison) -> str:
    to_train, to_predict = comparison.cheapest(), comparison.cheapest("predict_seconds")
    if to_train is None or to_predict is None:
        return "The cheapest of these cannot be named, because they ran on different hardware."
    return (
        f"Of these and the best, the cheapest to train is {to_train.name} ({duration(to_train.cost.train_seconds)}), "
        f"and the cheapest to predict with is {to_predict.name} ({duration(to_predict.cost.predict_seconds)})."
    )


def _unread(row: ComparedMethod) -> str:
    cut = counted(row.result.data.cut_documents, "document")
    return f"cut {cut}, and left {row.unread_share:.0%} of the text unread."


def _run_warnings(row: ComparedMethod) -> Iterator[str]:
    raised = [(warning, run.result.seed) for run in row.runs for warning in run.result.warnings]
    for same in group_by(raised, lambda pair: pair[0]):
        yield f"{row.name}, seed {', '.join(str(seed) for _, seed in same)}: {same[0][0]}"
    for run, score in zip(row.runs, row.scores.by_seed, strict=True):
        if abs(score - run.test.macro_f1) > SCORE_TOLERANCE:
            yield (
                f"{run.folder} records a macro F1 of {run.test.macro_f1:.3f}, but its predictions score "
                f"{score:.3f}. The report uses the predictions."
            )


def _names(rows: Iterable[ComparedMethod]) -> str:
    return ", ".join(row.name for row in rows)
