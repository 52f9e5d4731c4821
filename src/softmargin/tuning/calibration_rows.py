"""Which rows `probability=True` holds out of training, to fit the probabilities on.

Copies of a row are held out together. A machine is surer of a row that it was trained on, so a
copy on each side would make the probabilities too sure.
"""

from collections.abc import Iterator

import numpy as np

from softmargin._core.arguments import Longs, Matrix
from softmargin.data.copies import MANY_REPEATS
from softmargin.data.duplicates import matrix_keys, numbers_of
from softmargin.training.data import TrainingRows

ENOUGH_ROWS = 1000  # held out, for so few factors
PIECES_TO_HASH = 8  # so that only a part of X is copied at a time


def class_folds(data: TrainingRows, seed: int, most_scores: int) -> Iterator[Longs]:
    """A fifth of each class, or where that is too few, a third of each twice over."""
    originals = _originals(data)
    rows = _shuffled(data, originals, seed)
    rows = rows[np.argsort(data.labels[rows], kind="stable")]
    # A lone example must stay in training.
    rows = rows[np.bincount(data.labels[rows])[data.labels[rows]] > 1]
    if len(rows) >= 5 * ENOUGH_ROWS:
        step = max(5, len(rows) * len(data.classes) // most_scores)
        yield _with_copies(rows[::step], originals)
    else:
        yield from (_with_copies(rows[fold::3], originals) for fold in range(min(2, len(rows))))


def label_set_fold(data: TrainingRows, seed: int, most_rows: int) -> Longs:
    """A fifth of rows that may have several labels each."""
    originals = _originals(data)
    rows = _shuffled(data, originals, seed)
    return _with_copies(rows[: min(len(rows) // 5, most_rows)], originals)


def _shuffled(data: TrainingRows, originals: Longs, seed: int) -> Longs:
    """The rows that have weight, without their copies."""
    rows = np.flatnonzero(data.weights)
    return np.random.default_rng(seed).permutation(rows[originals[rows] == rows])


def _with_copies(rows: Longs, originals: Longs) -> Longs:
    is_chosen = np.zeros(len(originals), bool)
    is_chosen[rows] = True
    return np.flatnonzero(is_chosen[originals])


def _originals(data: TrainingRows) -> Longs:
    """For each row, the first of its copies, or else the row itself.

    Equal rows are not copies if their labels differ, or if X has only a few kinds of row. Such
    rows repeat by nature, and new rows will repeat them too.
    """
    originals, weighted = np.arange(data.x.shape[0]), np.flatnonzero(data.weights)
    rows = _with_equal_sums(data.x, weighted)
    if not len(rows):
        return originals
    pieces = np.array_split(rows, min(PIECES_TO_HASH, len(rows)))
    keys = np.concatenate([matrix_keys(data.x.take(piece).array()) for piece in pieces])
    _, firsts, kinds = np.unique(numbers_of(keys), return_index=True, return_inverse=True)
    if MANY_REPEATS * (len(weighted) - len(rows) + len(firsts)) > len(weighted):
        first_rows = rows[firsts[kinds]]
        is_mixed = np.bincount(kinds, data.labels[rows] != data.labels[first_rows]) > 0
        originals[rows] = np.where(is_mixed[kinds], rows, first_rows)
    return originals


def _with_equal_sums(x: Matrix, rows: Longs) -> Longs:
    """Only these rows can have copies. A sum is far cheaper than a hash."""
    _, places, counts = np.unique(
        x.array().sum(axis=1)[rows], return_inverse=True, return_counts=True
    )
    return np.asarray(rows[counts[places] > 1])
