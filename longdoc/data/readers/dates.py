"""A column of dates, as ISO 8601 in UTC, so that they sort as text."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time

from longdoc.data.readers.records import Entry, as_string
from longdoc.errors import LongdocError

_LONGEST_DATE = 60
_FIX = "Write dates as year-month-day, such as 2024-01-31."


def dates(entries: Sequence[Entry]) -> list[str | None]:
    """A date such as 31/01/2024 shows that the day comes first in 04/03/2023 too."""
    readings = [_readings(entry) for entry in entries]
    orders = {order for found in readings if len(found) == 1 for order in found} - {"either"}
    for entry, found in zip(entries, readings, strict=True):
        if len(found) > 1 and len(orders) != 1:
            raise LongdocError(
                f"{entry.place} has the ambiguous date {entry.date!r}: the day or the month may come first, and the "
                f"other dates do not settle it. {_FIX}"
            )
    return [found.get(next(iter(orders), ""), next(iter(found.values()), None)) for found in readings]


def _readings(entry: Entry) -> dict[str, str]:
    """The date that the cell gives with the day first, with the month first, or either way."""
    from dateutil import parser

    if isinstance(entry.date, date):
        return {"either": _iso(entry.date)}
    if not (written := as_string(entry.date, entry.place).strip()[:_LONGEST_DATE]):
        return {}
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), written)  # Arabic digits too
    if not re.search(r"^\d{8}(?!\d)|(?<!\d)\d{4}(?!\d)", digits):
        raise LongdocError(f"{entry.place} has the date {written!r}, with no year of four digits. {_FIX}")
    numbers = re.search(r"(?<![\d:./-])(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{4}", digits)
    orders = ["either"]
    if numbers and int(numbers[1]) != int(numbers[2]):
        orders = [order for order, month in (("month", numbers[1]), ("day", numbers[2])) if int(month) <= 12] or orders
    try:
        return {order: _iso(parser.parse(digits, default=datetime.min, dayfirst=order == "day")) for order in orders}
    except (ValueError, OverflowError):
        raise LongdocError(f"{entry.place} has {written!r} where a date is expected. {_FIX}") from None


def _iso(moment: date) -> str:
    if isinstance(moment, datetime):
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        moment = moment.date() if moment.time() == time() else moment
    return moment.isoformat()
