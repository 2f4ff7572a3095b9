"""What a prediction has done so far: lines of progress for a log, and the closing summary."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from longdoc.results import NO_LABEL, Row, duration

_LINE_SECONDS = 5  # before the first line; later lines come ever more seldom, up to a minute apart
_LABELS_SHOWN = 10


class Tally:
    def __init__(self, started: float) -> None:
        self._started, self.documents, self.problems = started, 0, 0
        self.labels: Counter[str] = Counter()

    def counted(self, rows: Iterable[tuple[Row, str]]) -> Iterator[tuple[Row, str]]:
        """A terminal has a bar, and a pipe or a file gets whole lines."""
        due = float("inf") if sys.stderr.isatty() else _LINE_SECONDS
        for row, text in rows:
            self.documents += 1
            if (prediction := row["prediction"]) is None:
                self.problems += 1
            else:
                self.labels.update([prediction] if isinstance(prediction, str) else prediction or [NO_LABEL])
            if (seconds := time.perf_counter() - self._started) >= due:
                print(f"Predicting: {self.documents:,} so far, in {duration(seconds)}.", file=sys.stderr)
                due = seconds + min(max(seconds / 4, _LINE_SECONDS), 60)
            yield row, text

    def summary(self) -> str:
        labels = [f"{label} {count:,}" for label, count in self.labels.most_common(_LABELS_SHOWN)]
        labels += [f"and {len(self.labels) - len(labels):,} more"] * (len(self.labels) > len(labels))
        return (
            f"Done: {self.documents:,} document{'s' * (self.documents != 1)} in "
            f"{duration(time.perf_counter() - self._started)}. Labels: {', '.join(labels) or 'none'}. "
            f"Problems: {self.problems:,}."
        )
