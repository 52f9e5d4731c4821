"""Which rows are held out: a tenth for a test, and folds of the others to choose settings on.

The test rows take no part in tuning even when no test follows. So a model does not depend on
whether it was tested.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs
from softmargin.data.groups import group_numbers
from softmargin.data.labels import named
from softmargin.data.splits import LEFT_OUT, assign_parts
from softmargin.system.budget import memory_budget
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.tasks import Task, Truth

TEST_FRACTION, FOLDS = 0.1, 5
ENOUGH_ROWS = 1500  # held out; further folds are not worth their time
MAX_ROWS, MAX_SCORES = 20_000, 20_000_000  # of a fold
FOLD_BYTES_PER_CHARACTER = 24  # its matrix, and the solver's copy
TEST = -2  # Parts from 1 up are validated on, and part 0 never is.


class Fold(NamedTuple):
    train: Longs
    held_out: Longs  # among the user's own validation rows, if there are any


class Division:
    """The held-out rows are the latest if there are times, and else a stratified random choice."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self._data, self._seed, self.notes = data, seed, list[str]()
        by_time = self._by_time()
        self.is_by_time = by_time is not None
        self._parts = self._at_random() if by_time is None else by_time
        self.known = np.flatnonzero(self._parts >= 0)  # all that a tested model trains on
        self.folds = self._folds(self._parts)
        if data.validation:
            train = self.known if data.task.can_train(self.known) else np.arange(len(self._parts))
            self.folds = [Fold(train, np.arange(data.validation.inputs.size))]
        self.test = self._once(self._fresh(self._parts == TEST, self.known))
        self.notes += self._caveats()

    @property
    def method(self) -> str:
        return "by time, with the latest rows held out" if self.is_by_time else "at random"

    def truth(self, folds: list[Fold]) -> Truth:
        data = self._data
        return data.validation.truth if data.validation else data.truth(held_out_rows(folds))

    def further_folds(self, times: float) -> list[Fold]:
        """Of the rows that `folds` always train on, to hold out up to so many `times` as many."""
        if self.is_by_time or self._data.validation or not self.folds or times <= 1:
            return []
        held_out = len(held_out_rows(self.folds))
        most = min(MAX_SCORES // self._data.task.outputs, self._affordable_rows)
        each = held_out / len(self.folds)
        wanted = min(np.ceil(held_out * (times - 1) / each), (most - held_out) // each)
        firsts, places, groups = self._units
        unused = np.flatnonzero(self._parts[firsts] == 0)
        strata, parts = (
            self._data.task.split_strata[firsts[unused]],
            self._parts[firsts].clip(max=0),
        )
        shares = [1] * max(1, round(len(unused) / each))
        parts[unused] = 1 + assign_parts(strata, shares, groups=groups[unused], seed=self._seed)
        count = int(min(wanted, FOLDS - len(self.folds)))
        return self._folds(np.where(parts > count, 0, parts)[places]) if count > 0 else []

    def three_parts(self) -> tuple[Longs, Longs, Longs]:
        """The first fold's training and validation rows, and the test rows, copies included."""
        test = self._fresh(self._parts == TEST, self.known)
        if self._data.validation:
            return *self.folds[0], test
        train = np.flatnonzero((self._parts >= 0) & (self._parts != 1))
        return train, self._fresh(self._parts == 1, train), test

    def validation_fraction(self, rows: int) -> float:
        most = min(MAX_ROWS, MAX_SCORES // self._data.task.outputs, self._affordable_rows)
        return min(1 / FOLDS, most / rows)

    @property
    def _affordable_rows(self) -> int:
        """Those whose scores fit in memory, in all the folds."""
        return max(1, memory_budget().score_count // self._data.task.outputs)

    def _affordable_folds(self, held_out: float) -> int:
        inputs = self._data.inputs
        each = FOLD_BYTES_PER_CHARACTER * sum(sum(map(len, texts)) for texts in inputs.fields)
        each += 2 * inputs.matrix.nbytes if inputs.matrix else 0
        rows = min(self._affordable_rows, MAX_SCORES // self._data.task.outputs)
        return max(1, int(min(rows / held_out, memory_budget().rows / (each + 1))))

    def _by_time(self) -> Longs | None:
        data, rows = self._data, len(self._data.copies)
        if data.times is None:
            return None
        known = (1 - TEST_FRACTION) * rows
        validated = known * self.validation_fraction(round(known))
        wanted = np.array([known - validated, validated, rows - known])
        parts = assign_parts(None, wanted.tolist(), times=data.times, groups=data.groups)
        early = np.flatnonzero(parts == 0)
        sizes = [len(early), *(len(self._fresh(parts == part, early)) for part in (1, 2))]
        if all(sizes) and (sizes >= wanted // 4).all():
            return np.where(parts == 2, TEST, parts)
        self.notes.append(
            f"Validation is at random, since time would leave {sizes[0]:,} rows to train on, "
            f"{sizes[1]:,} new ones to validate on and {sizes[2]:,} to test on."
        )
        return None

    def _at_random(self) -> Longs:
        firsts, places, groups = self._units
        return self._dealt(self._data.task.split_strata[firsts], groups, self._seed)[places]

    @cached_property
    def _units(self) -> tuple[Longs, Longs, Longs]:
        """The distinct rows, which alone are dealt out; each row's place in them; their groups."""
        data = self._data
        groups = units = data.copies
        if data.groups is not None:
            groups = group_numbers(data.copies, data.groups)
            if np.bincount(groups).max() > len(groups) / FOLDS:  # Copies have chained the groups.
                groups, units = data.groups, np.arange(len(groups))
        _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
        return firsts, places, groups[firsts]

    def _dealt(self, strata: NDArray[np.integer], groups: Longs, seed: int) -> Longs:
        parts = TEST * assign_parts(
            strata, [1 - TEST_FRACTION, TEST_FRACTION], groups=groups, seed=seed
        )
        known = np.flatnonzero(parts == 0)
        fraction = self.validation_fraction(len(known))
        count = min(FOLDS - 1, int(np.ceil(ENOUGH_ROWS / (fraction * len(known)))))
        count = min(count, self._affordable_folds(fraction * len(known)))
        # Lone examples take their turns too. Their misses stand for the classes still to come.
        strata = np.where(np.bincount(strata)[strata] > 1, strata, -1)
        shares = [1 - count * fraction, *[fraction] * count]
        parts[known] = assign_parts(strata[known], shares, groups=groups[known], seed=seed)
        return parts

    def _folds(self, parts: Longs) -> list[Fold]:
        folds = []
        for part in range(1, parts.max() + 1):
            train = np.flatnonzero((parts >= 0) & (parts != part))
            folds.append(Fold(train, self._once(self._fresh(parts == part, train))))
        return [f for f in folds if len(f.held_out) and self._data.task.can_train(f.train)]

    def _fresh(self, is_held_out: NDArray[np.bool_], train: Longs) -> Longs:
        """The held-out rows of which training has no copy."""
        copies = self._data.copies
        return np.flatnonzero(is_held_out & ~np.isin(copies, copies[train]))

    def _once(self, rows: Longs) -> Longs:
        return np.sort(rows[np.unique(self._data.copies[rows], return_index=True)[1]])

    def _caveats(self) -> Iterator[str]:
        if left_out := np.count_nonzero(self._parts == LEFT_OUT):
            yield (
                f"{left_out:,} rows are left out of validation and test, because their groups "
                "began earlier."
            )
        task = self._data.task
        early = np.flatnonzero(self._parts == 0)
        if self.is_by_time and len(late := task.classes_absent_from(early)):
            yield f"{len(late):,} classes first occur after the training part: {named(late)}."


def held_out_rows(folds: list[Fold]) -> Longs:
    return np.concatenate([np.zeros(0, np.int64), *(fold.held_out for fold in folds)])


def sampled(fold: Fold, task: Task, fraction: float, seed: int) -> Fold:
    """With a stratified fraction of its training rows."""
    parts = assign_parts(task.strata[fold.train], [fraction, 1 - fraction], seed=seed)
    return fold._replace(train=fold.train[parts == 0])
