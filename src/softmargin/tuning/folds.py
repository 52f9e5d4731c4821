"""Which rows are held out to choose settings on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Longs
from softmargin.data.splits import LEFT_OUT, assign_parts
from softmargin.tuning.tasks import Task

FOLDS = 5
ENOUGH_ROWS = 3000  # held out; further folds are not worth their time
MAX_ROWS, MAX_SCORES = 20_000, 20_000_000


class Fold(NamedTuple):
    train: Longs
    held_out: Longs


def validation_folds(
    task: Task, copies: Longs, groups: Longs | None, times: NDArray[Any] | None, seed: int
) -> tuple[list[Fold], list[str]]:
    """A fifth of the rows, the latest if there are times, and else more fifths while they are few.

    Rows with the same number in `copies` are no new evidence. Only one of them is held out, and
    none if training has one. Also returns what the user should know.
    """
    notes: list[str] = []
    rows = len(copies)
    share = min(1 / FOLDS, min(MAX_ROWS, MAX_SCORES // task.outputs) / rows)
    if times is not None:
        parts = assign_parts(None, [1 - share, share], times=times, groups=groups)
        early, late = np.count_nonzero(parts == 0), np.count_nonzero(parts == 1)
        if early >= rows / 4 and late >= share * rows / 4:
            return _folds(parts, 1, task, copies), notes
        notes.append(
            f"Validation is at random, since time would leave {early:,} rows to train on "
            f"and {late:,} to validate on."
        )
    count = min(FOLDS - 1, int(np.ceil(ENOUGH_ROWS / (share * rows))))
    # Lone examples take their turns too. Their misses stand for the classes that are still to come.
    strata = np.where(np.bincount(task.strata)[task.strata] > 1, task.strata, -1)
    shares = [1 - count * share, *[share] * count]
    parts = assign_parts(strata, shares, groups=copies if groups is None else groups, seed=seed)
    return _folds(parts, count, task, copies), notes


def _folds(parts: Longs, count: int, task: Task, copies: Longs) -> list[Fold]:
    folds = []
    for part in range(1, count + 1):
        train = np.flatnonzero((parts != part) & (parts != LEFT_OUT))
        held_out = np.flatnonzero(parts == part)
        firsts = np.sort(held_out[np.unique(copies[held_out], return_index=True)[1]])
        folds.append(Fold(train, firsts[~np.isin(copies[firsts], copies[train])]))
    return [fold for fold in folds if len(fold.held_out) and task.can_train(fold.train)]


def held_out_rows(folds: list[Fold]) -> Longs:
    return np.concatenate([np.zeros(0, np.int64), *(fold.held_out for fold in folds)])


def sampled(fold: Fold, task: Task, share: float, seed: int) -> Fold:
    """With a stratified share of its training rows."""
    parts = assign_parts(task.strata[fold.train], [share, 1 - share], seed=seed)
    return fold._replace(train=fold.train[parts == 0])
