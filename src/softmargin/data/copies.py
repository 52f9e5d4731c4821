"""Telling copies of a row from rows that are alike by nature.

Copies agree in their labels, and are too alike for chance. A table of a few categories has equal
rows too, but new rows will repeat those just as often, so they may be on both sides of a split.
"""

from typing import NamedTuple

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.data.duplicates import (
    BLANK,
    Keys,
    cell_keys,
    matrix_keys,
    numbers_of,
    stable_numbers,
)
from softmargin.data.groups import Numbers, group_numbers
from softmargin.data.inputs import Inputs

MANY_REPEATS = 20  # of each value, on average
MIN_AGREEMENT = 0.9  # the fraction of the repeated rows whose copies all have their label
MIN_CHANGES = 0.2  # of the label, from one kind of row to the next


class Copies(NamedTuple):
    numbers: Numbers  # one for each row, which its copies share
    repeat_by_nature: bool = False
    columns: tuple[str, ...] = ()  # in which copies agree, if they may differ in the others


def find_copies(inputs: Inputs, keys: Keys, labels: Numbers) -> Copies:
    """Copies may differ in a column such as a source or a counter."""
    texts, rows = keys
    if inputs.fields:
        by_text = numbers_of(np.where(texts == BLANK, rows, texts))
        are_few = MANY_REPEATS * _count(by_text) <= len(by_text)
        return Copies(numbers_of(rows) if are_few and not _agree(by_text, labels) else by_text)
    by_row = numbers_of(rows)
    if not inputs.cells:
        return Copies(by_row)
    columns = {name: stable_numbers(cells) for name, cells in inputs.cells.items()}
    if _repeat_by_nature(list(columns.values()), by_row, labels):
        return Copies(_whole_copies(by_row * _count(labels) + labels), repeat_by_nature=True)
    shares = {name: len(np.unique(column)) / len(column) for name, column in columns.items()}
    varied = tuple(name for name, share in shares.items() if 0.1 < share < 0.9)
    counters = sum(share >= 0.9 for share in shares.values())
    if varied:
        by_varied = group_numbers(cell_keys(inputs, varied))
        own = [columns[name] for name in varied]
        if _agree(by_varied, labels) and _is_no_accident(own, counters, by_varied, labels):
            return Copies(by_varied, columns=varied)
    return Copies(by_row)


def _is_no_accident(columns: list[Floats], counters: int, kinds: Numbers, labels: Numbers) -> bool:
    """Rows with one price also agree in their labels, if one class is rare or the price decides.

    Copies show more. Most of their columns repeat together, or the rows with the next value often
    have another label.
    """
    rows, repeats = len(kinds), len(kinds) - _count(kinds)
    if len(columns) > counters and repeats > 2 * (rows - _kinds_by_chance(columns)):
        return True
    order = np.lexsort(columns)
    is_next = np.diff(kinds[order]) != 0
    return bool(repeats and (np.diff(labels[order])[is_next] != 0).mean() > MIN_CHANGES)


def _repeat_by_nature(columns: list[Floats], by_row: Numbers, labels: Numbers) -> bool:
    """Whether the rows would repeat about as much if each column were shuffled."""
    rows, distinct = len(by_row), _count(by_row)
    if 2 * distinct > rows or (MANY_REPEATS * distinct > rows and _agree(by_row, labels)):
        return False
    by_chance = _kinds_by_chance(columns)
    return distinct >= 0.75 * by_chance or MANY_REPEATS * by_chance <= rows


def _kinds_by_chance(columns: list[Floats]) -> int:
    random = np.random.default_rng(0)
    shuffled = np.column_stack([random.permutation(column) for column in columns])
    return len(np.unique(matrix_keys(shuffled)))


def _whole_copies(kinds: Numbers) -> Numbers:
    """Among natural repeats, copying shows as a factor in the count of every kind of row."""
    factor = np.gcd.reduce(np.unique(kinds, return_counts=True)[1])
    return group_numbers(np.argsort(np.argsort(kinds, kind="stable")) // factor)


def _agree(numbers: Numbers, labels: Numbers) -> bool:
    sizes, one_label = np.bincount(numbers), np.empty(_count(numbers), labels.dtype)
    one_label[numbers] = labels
    is_mixed = np.bincount(numbers, labels != one_label[numbers]) > 0
    return bool(sizes[is_mixed].sum() <= (1 - MIN_AGREEMENT) * sizes[sizes > 1].sum())


def _count(numbers: Numbers) -> int:
    return int(numbers.max()) + 1
