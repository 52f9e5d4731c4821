"""A table whose cells stay as typed until a column is asked for as numbers or times."""

import copy
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmargin.data.dates import read_date
from softmargin.data.readings import evident, is_ambiguous
from softmargin.io.tables.cells import (
    LIST_SEPARATOR,
    ColumnChunk,
    Part,
    list_cells,
    packed_cells,
    text_cells,
)
from softmargin.io.tables.conventions import Convention, Readings
from softmargin.io.tables.header import folded
from softmargin.io.tables.numbers import (
    EVIDENT_POINTS,
    FAILED,
    LEADING_ZERO,
    MISSING,
    NO_POINTS,
    plain_numbers,
    read_number,
)

Kind = Literal["text", "number", "date", "list", "empty"]

MAX_NAMES = 30  # In a message.
LONGEST_QUOTE = 60
HINT_ROWS = 200  # Of each other column, when a column does not show its own convention.
POINT = 0


class Table:
    """Named columns, from `read_table` or `read_batches`.

    Cells stay as typed until a column is asked for as numbers or times. `len` counts the rows.

    Attributes
    ----------
    name, format : str
        Those of the source.
    names : tuple of str
        Distinct, and without outer spaces. An unnamed third column is "column3", and a second "a"
        is "a_2".
    index_names : tuple of str
        The columns in which pandas stored a frame's index.
    notes : list of str
        What was skipped or assumed.
    """

    def __init__(
        self,
        name: str,
        format: str,
        parts: list[Part],
        notes: list[str],
        marks: Convention,
        orders: Convention,
    ) -> None:
        self.name, self.format, self.notes = name, format, notes
        self.names = tuple(dict.fromkeys(chain.from_iterable(part.columns for part in parts)))
        self.index_names = parts[0].index_names
        self._parts, self._marks, self._orders = parts, marks, orders
        self._by_folded_name: dict[str, list[str]] = {}
        for column in self.names:
            self._by_folded_name.setdefault(folded(column), []).append(column)
        self._shown: dict[str, set[int]] = {}  # The readings of numbers and dates that cells show.
        self._kinds: dict[str, Kind] = {}
        # `kind` has to parse a column, and leaves the result here for `numbers`.
        self._plain: dict[str, tuple[NDArray[np.float64], int] | None] = {}
        self._starts = [0, *accumulate(len(part.places) for part in parts)]
        self._rows: NDArray[np.intp] | None = None  # Those taken, if not all.

    def __len__(self) -> int:
        return self._starts[-1] if self._rows is None else len(self._rows)

    def __repr__(self) -> str:
        return f"<Table {self.name!r}: {len(self):,} rows, {len(self.names):,} columns>"

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the source: "line 12", "row 12" or "file a/b.txt"."""
        row = range(len(self))[row] if self._rows is None else int(self._rows[row])
        index = bisect_right(self._starts, row) - 1
        part = self._parts[index]
        return f"{part.unit} {part.places[row - self._starts[index]]}".lstrip()

    def find(self, name: str) -> str:
        """The column of that name, ignoring case and outer spaces, as the other methods do."""
        alike = self._by_folded_name.get(folded(name), [])
        if name in alike:
            return name
        if len(alike) == 1:
            return alike[0]
        if alike:
            listing = " and ".join(map(_quoted, alike[:MAX_NAMES]))
            raise ValueError(f"{self.name} has the columns {listing}. Which of them is {name!r}?")
        listing = ", ".join(map(_quoted, self.names[:MAX_NAMES])) or "none"
        if len(self.names) > MAX_NAMES:
            listing += f" and {len(self.names) - MAX_NAMES:,} more"
        raise ValueError(f"{self.name} has no column {name!r}. Its columns are {listing}.")

    def take(self, rows: ArrayLike) -> Self:
        """The rows with these indices, or of this mask. They keep their places."""
        taken, rows = copy.copy(self), np.asarray(rows)
        present = np.arange(len(self)) if self._rows is None else self._rows
        taken._rows, taken.notes = present[rows] if rows.size else present[:0], list(self.notes)
        taken._kinds, taken._plain = {}, {}
        return taken

    def select(self, names: Iterable[str]) -> Self:
        """Only these columns."""
        selected = copy.copy(self)
        selected.names = tuple(map(self.find, names))
        selected._by_folded_name = {
            key: kept
            for key, alike in self._by_folded_name.items()
            if (kept := [name for name in alike if name in selected.names])
        }
        return selected

    @classmethod
    def joined(cls, batches: Iterable[Self]) -> Self:
        """One source's batches together. Of each, only the rows that were taken are held."""
        parts, notes = [], []
        for batch in batches:
            notes += batch.notes
            if len(batch):
                parts.append(batch._copied_part())
        parts = parts or [batch._copied_part()]
        return cls(batch.name, batch.format, parts, notes, batch._marks, batch._orders)

    def kind(self, name: str) -> Kind:
        """How all its filled cells read: "text", "number", "date", "list" or "empty"."""
        if name not in self._kinds:
            self._kinds[name] = self._kind(name)
        return self._kinds[name]

    def _kind(self, name: str) -> Kind:
        cells = self._cells(name)
        if self._has_lists(name):
            return "list"
        if (known := self._known_numbers(cells)) is not None:
            return "empty" if np.isnan(known).all() else "number"
        texts = self.texts(name)
        if not any(map(str.strip, texts)):
            return "empty"
        if any(run.is_text for run in cells):
            return "text"
        plain = self._plain[name] = plain_numbers(texts)
        if plain or _all_readable(texts[:HINT_ROWS], _is_number):
            if LEADING_ZERO.search("\n".join(["", *texts])):  # Codes, or perhaps dates.
                return "date" if _all_readable(texts, _is_date) else "text"
            if plain or _all_readable(texts, _is_number):
                return "number" if any(map(_is_filled, texts)) else "text"
        return "date" if _all_readable(texts, _is_date) else "text"

    def texts(self, name: str) -> list[str]:
        """The cells as typed. A missing one is empty."""
        return self._taken(run.texts() for run in self._cells(name))

    def lists(self, name: str) -> list[list[str]]:
        """The items of each cell, without outer spaces. In text, "|" separates them."""
        rows = self._taken(
            run.lists or [text.split(LIST_SEPARATOR) for text in run.texts()]
            for run in self._cells(name)
        )
        return [list(filter(None, map(str.strip, items or ()))) for items in rows]

    def is_null(self, name: str) -> NDArray[np.bool_]:
        """Which cells hold no value: the blank ones, but not an empty list."""
        runs = (
            [not text.strip() for text in run.texts()]
            if run.lists is None
            else [items is None for items in run.lists]
            for run in self._cells(name)
        )
        return np.array(self._taken(runs), bool)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """The cells as numbers. A missing one is NaN."""
        name = self.find(name)
        numbers = self._known_numbers(self._cells(name))
        if numbers is None:
            numbers = self._parsed_numbers(name)
        if np.isinf(numbers).any():
            raise self._error(name, int(np.isinf(numbers).argmax()), "is not a finite number.")
        return numbers

    def times(self, name: str) -> NDArray[np.float64]:
        """Values that sort as the times do: seconds since 1970, or a column's plain numbers."""
        name = self.find(name)
        first = next(filter(_is_filled, self.texts(name)), "")
        if _is_number(first) and not _is_date(first):
            times = self.numbers(name)
        else:
            times = self._read(name, self._orders, lambda _: self._hint(self._orders))
        if np.isnan(times).any():
            place = self.place(int(np.isnan(times).argmax()))
            raise ValueError(f"{self.name}, {place}: column {name!r} has no date or time.")
        return times

    def _copied_part(self) -> Part:
        def copied(name: str) -> ColumnChunk:
            if self._has_lists(name):
                rows = zip(self.lists(name), self.is_null(name), strict=True)
                return list_cells([None if is_null else items for items, is_null in rows])
            runs = self._cells(name)
            return packed_cells(self.texts(name))._replace(
                numbers=self._known_numbers(runs), is_text=any(run.is_text for run in runs)
            )

        places = self._taken([f"{part.unit} {at}" for at in part.places] for part in self._parts)
        columns = {name: copied(name) for name in self.names}
        return self._parts[-1]._replace(columns=columns, places=places, unit="")

    def _has_lists(self, name: str) -> bool:
        name = self.find(name)
        runs = (part.columns.get(name) for part in self._parts)
        return any(run is not None and run.lists is not None for run in runs)

    def _cells(self, name: str) -> list[ColumnChunk]:
        name = self.find(name)
        return [
            part.columns.get(name) or text_cells([""] * len(part.places))
            for part in self._parts
            if len(part.places)
        ]

    def _taken[Item](self, runs: Iterable[Sequence[Item]]) -> list[Item]:
        items = list(chain.from_iterable(runs))
        return items if self._rows is None else [items[row] for row in self._rows.tolist()]

    def _known_numbers(self, cells: list[ColumnChunk]) -> NDArray[np.float64] | None:
        runs = [run.numbers for run in cells if run.numbers is not None]
        if len(runs) < len(cells):
            return None
        numbers = np.concatenate([np.empty(0), *runs], dtype=np.float64)
        return numbers if self._rows is None else numbers[self._rows]

    def _parsed_numbers(self, name: str) -> NDArray[np.float64]:
        def guess(ambiguous: str) -> int | None:
            hint = self._hint(self._marks)
            is_usual = self._parts[0].decimal == "." and "." in ambiguous
            return POINT if hint is None and is_usual else hint

        if plain := self._plain.pop(name, None) or plain_numbers(self.texts(name)):
            (numbers, points), mark = plain, self._marks.known(name)
            if points == NO_POINTS:
                return numbers
            if mark is None:
                mark = POINT if points == EVIDENT_POINTS else guess(".")
            if mark == POINT:
                self._marks.settle(name, POINT)
                return numbers
        return self._read(name, self._marks, guess)

    def _read(
        self, name: str, convention: Convention, guess: Callable[[str], int | None]
    ) -> NDArray[np.float64]:
        """Each distinct text is read once. Rows that were not taken still count as evidence."""
        everything = dict.fromkeys(chain.from_iterable(run.texts() for run in self._cells(name)))
        readings: dict[str, Readings] = {
            text: convention.read(text) if _is_filled(text) else (math.nan, math.nan)
            for text in everything
        }
        texts = self.texts(name)
        choice = convention.known(name)
        if choice is None:
            choice = evident(readings.values())
        if choice is None:
            doubtful = next((text for text in texts if is_ambiguous(readings[text])), None)
            if doubtful and (choice := guess(doubtful)) is None:
                raise self._error(name, texts.index(doubtful), f"is ambiguous. {convention.advice}")
        if choice is not None:
            convention.settle(name, choice)
        values = [readings[text][choice or 0] for text in texts]
        if None in values:
            row = values.index(None)
            problem = f"is not a {convention.noun}"
            if readings[texts[row]] != (None, None):
                problem += f" in the spelling that is in use. {convention.advice}"
            raise self._error(name, row, problem.removesuffix(".") + ".")
        return np.array(values, dtype=np.float64)

    def _hint(self, convention: Convention) -> int | None:
        """The convention that the other columns agree on."""
        if not convention.in_use and convention.noun not in self._shown:
            self._shown[convention.noun] = set(self._choices(convention))
        choices = convention.in_use or self._shown[convention.noun]
        return next(iter(choices)) if len(choices) == 1 else None

    def _choices(self, convention: Convention) -> Iterator[int]:
        for name in self.names:
            texts = chain.from_iterable(run.texts() for run in self._cells(name))
            readings = [convention.read(t) for t in islice(texts, HINT_ROWS) if _is_filled(t)]
            if (None, None) not in readings and (choice := evident(readings)) is not None:
                yield choice

    def _error(self, name: str, row: int, problem: str) -> ValueError:
        value = _quoted(self.texts(name)[row])
        return ValueError(f"{self.name}, {self.place(row)}: {value} in column {name!r} {problem}")


def _is_filled(text: str) -> bool:
    return text.strip().lower() not in MISSING


def _is_number(text: str) -> bool:
    return read_number(text) != (None, None) or bool(FAILED.fullmatch(text))


def _is_date(text: str) -> bool:
    return read_date(text) != (None, None)


def _all_readable(texts: list[str], test: Callable[[str], bool]) -> bool:
    # The first cells settle most columns, before the distinct ones are collected.
    return all(map(test, filter(_is_filled, texts[:10]))) and all(
        map(test, filter(_is_filled, set(texts)))
    )


def _quoted(text: str) -> str:
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…")
