"""Times of any kind as numbers in the same order."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.data.documents import is_missing
from softmargin.data.groups import check_column

EPOCH, ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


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
    for row, item in enumerate(items):
        kind, value = _read(item, row)
        if kind != (first_kind := first_kind or kind):
            raise ValueError(
                f"The time of row {row}, {item!r:.60}, is {kind}, but that of row 0 is "
                f"{first_kind}, so their order is unknown."
            )
        values.append(value)
    return np.array(values)


def _read(item: Any, row: int) -> tuple[str, Any]:
    """What kind of time it is, and its place among those of that kind."""
    if isinstance(item, np.datetime64 | np.timedelta64):
        item = item.astype(f"{item.dtype.kind}8[us]").item()
    if isinstance(item, str):
        item = _from_iso(item.strip(), row)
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


def _from_iso(text: str, row: int) -> datetime | None:
    if not text:
        return None
    full = f"{text}-01-01"[:10] if YEAR_OR_MONTH.fullmatch(text) else text
    # Python would read some Unix timestamps as dates in the 17th century.
    if not (len(full) > 8 and full[:9].isdigit()):
        with suppress(ValueError):
            return datetime.fromisoformat(full)
    raise ValueError(
        f"The time of row {row}, {text!r:.60}, is not an ISO 8601 date such as 2024-03-31 or "
        "2024-03-31T09:30:00Z. Convert the column to dates or numbers first."
    )
