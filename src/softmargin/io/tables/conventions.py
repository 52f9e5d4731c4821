"""Choosing between two readings of a column: 1,234 and 01/02/2024 each have two."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from typing import Self

from softmargin.data.dates import read_date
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
    in_use: set[int] = field(default_factory=set)  # In any column.

    @classmethod
    def of_numbers(cls, decimal: str | None) -> Self:
        advice = 'Set `decimal` to "." or "," to say which is the decimal mark.'
        return cls("number", read_number, advice, _position("decimal", decimal, (".", ",")))

    @classmethod
    def of_dates(cls, order: str | None) -> Self:
        advice = 'Set `date_order` to "dmy" or "mdy" to say whether the day or the month is first.'
        return cls("date", _read_seconds, advice, _position("date_order", order, ("dmy", "mdy")))

    def known(self, column: str) -> int | None:
        return self.settled.get(column, self.given)

    def settle(self, column: str, choice: int) -> None:
        self.settled[column] = choice
        self.in_use.add(choice)


def _read_seconds(text: str) -> Readings:
    """Since 1970. No zone means UTC."""
    first, second = (
        time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None
        for time in read_date(text)
    )
    return first, second


def _position(option: str, value: str | None, choices: tuple[str, str]) -> int | None:
    if value is not None and value not in choices:
        raise ValueError(f'`{option}` must be "{choices[0]}" or "{choices[1]}", not {value!r}.')
    return None if value is None else choices.index(value)
