"""Times of any kind as numbers in the same order."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.data.dates import read_date
from softmargin.data.documents import is_missing
from softmargin.data.groups import check_column
from softmargin.data.readings import evident, is_ambiguous

EPOCH, ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
YEAR_OR_DAY = re.compile(r"\d{4}|\d{8}")


def time_numbers(time: Any) -> NDArray[Any]:
    """Numbers that sort as the times do. Their unit depends on the input."""
    check_column(time, "time")
    if getattr(getattr(time, "dtype", None), "tz", None) is not None:
        time = np.asarray(time, time.dtype.base)  # in UTC; pandas would make an object of each
    column = np.asarray(time) if hasattr(time, "__array__") else np.fromiter(time, object)
    if column.dtype.kind not in "iufmM":
        column = _parse(column.tolist())
    if len(bad_rows := np.flatnonzero(~np.isfinite(column))):
        raise ValueError(f"The time of row {bad_rows[0]} is missing or infinite.")
    return column.astype(np.int64) if column.dtype.kind in "mM" else column


def _parse(items: list[Any]) -> NDArray[Any]:
    values, first_kind = [], None
    for row, item in enumerate(_without_texts(items)):
        kind, value = _read(item, row)
        if kind != (first_kind := first_kind or kind):
            raise ValueError(
                f"The time of row {row}, {items[row]!r:.60}, is {kind}, but that of row 0 is "
                f"{first_kind}, so their order is unknown."
            )
        values.append(value)
    return np.array(values)


def _read(item: Any, row: int) -> tuple[str, Any]:
    """What kind of time it is, and its place among those of that kind."""
    if isinstance(item, np.datetime64 | np.timedelta64):
        item = item.astype(f"{item.dtype.kind}8[us]").item()
    if is_missing(item):
        raise ValueError(f"The time of row {row} is missing.")
    if isinstance(item, date):
        moment = item if isinstance(item, datetime) else datetime(item.year, item.month, item.day)
        if moment.utcoffset() is None:
            return "a date without a time zone", (moment - EPOCH) // MICROSECOND
        return "a date with a time zone", (moment - ZONED_EPOCH) // MICROSECOND
    if isinstance(item, timedelta):
        return "a duration", item // MICROSECOND
    if isinstance(item, Real | Decimal) and not isinstance(item, bool):
        return "a number", item if isinstance(item, int | np.integer) else float(item)
    raise TypeError(f"The time of row {row}, {item!r:.60}, is neither a number nor a date.")


def _without_texts(items: list[Any]) -> list[Any]:
    """Strings become dates, in the order of day and month that they show, or else numbers."""
    texts = {item for item in items if isinstance(item, str) and item.strip()}
    readings = {text: _read_date(text.strip()) for text in texts}
    if (None, None) in readings.values():
        with suppress(ValueError):
            numbers = {text: _read_number(text) for text in texts}
            return [numbers.get(item) if isinstance(item, str) else item for item in items]
    order = evident(readings.values())

    def date_of(text: str, row: int) -> datetime | None:
        if text not in readings:
            return None
        if order is None and is_ambiguous(readings[text]):
            problem = "is ambiguous: no row shows whether the day or the month is first"
        elif time := readings[text][order or 0]:
            return time
        elif any(readings[text]):
            problem = "has the day and the month in another order than the other rows"
        else:
            problem = "is not a date"
        raise ValueError(
            f"The time of row {row}, {text!r:.60}, {problem}. Convert the column to dates, or "
            "write them as 2024-03-31."
        )

    return [date_of(item, row) if isinstance(item, str) else item for row, item in enumerate(items)]


def _read_date(text: str) -> tuple[datetime | None, datetime | None]:
    """In a column of times, 2024 and 20240331 are dates too."""
    if YEAR_OR_DAY.fullmatch(text):
        text = f"{text[:4]}-{text[4:6] or '01'}-{text[6:] or '01'}"
    return read_date(text)


def _read_number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)  # A float would round nanoseconds.
