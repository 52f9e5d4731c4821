"""Choosing between two readings of a column: 1,234 and 01/02/2024 each have two."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from softmargin.io.tables.dates import read_date
from softmargin.io.tables.numbers import read_number

Readings = tuple[float | None, float | None]


@dataclass
class Convention:
    """One for a whole file, so that what one batch settles holds for the next."""

    noun: str
    read: Callable[[str], Readings]
    advice: str
    given: int | None  # Which reading the caller asked for.
    settled: dict[str, int] = field(default_factory=dict)  # By column.

    @classmethod
    def of_numbers(cls, decimal: str | None) -> Self:
        advice = 'Set `decimal` to "." or "," to say which is the decimal mark.'
        return cls("number", read_number, advice, _position("decimal", decimal, (".", ",")))

    @classmethod
    def of_dates(cls, order: str | None) -> Self:
        advice = 'Set `date_order` to "dmy" or "mdy" to say whether the day or the month is first.'
        return cls("date", read_date, advice, _position("date_order", order, ("dmy", "mdy")))

    def known(self, column: str) -> int | None:
        return self.settled.get(column, self.given)


def evident(readings: Iterable[Readings]) -> int | None:
    """The reading that more values allow."""
    lead = sum((first is not None) - (second is not None) for first, second in readings)
    return None if lead == 0 else int(lead < 0)


def is_ambiguous(readings: Readings) -> bool:
    first, second = readings
    return first is not None and second is not None and abs(first - second) > 0


def _position(option: str, value: str | None, choices: tuple[str, str]) -> int | None:
    if value is not None and value not in choices:
        raise ValueError(f'`{option}` must be "{choices[0]}" or "{choices[1]}", not {value!r}.')
    return None if value is None else choices.index(value)
