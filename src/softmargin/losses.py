"""What a prediction costs.

Each function returns the mean over the rows, weighted by ``sample_weight`` if that is given.
With ``per_row=True`` it returns each row's loss, times its weight.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from softmargin._core import base
from softmargin._core.arguments import Floats, Matrix, Supervision
from softmargin.data.groups import Numbers
from softmargin.data.labels import (
    as_numbers,
    check_rows,
    encode,
    has_sets,
    read_like,
    read_targets,
)
from softmargin.data.weights import given_weights, mean_square, weighted_mean
from softmargin.system.resources import thread_count

__all__ = ["absolute", "hinge", "ranking", "squared", "squared_hinge", "zero_one"]


def zero_one(
    y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None, per_row: bool = False
) -> float | Floats:
    """1 where `predicted` differs from y. Lists of labels must match as sets."""
    if _are_fixed_strings(y) and _are_fixed_strings(predicted):
        truth, guesses = y, predicted
    else:
        truth = read_targets(y, "y")
        guesses = read_like(truth, predicted, "predicted")
    check_rows(truth, len(guesses), "predicted")
    return _reduce(truth != guesses, sample_weight, per_row)


def squared(
    y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None, per_row: bool = False
) -> float | Floats:
    """(y − predicted)²."""
    errors = _errors(y, predicted)
    if per_row:
        return _reduce(np.square(errors, out=errors), sample_weight, per_row)
    return mean_square(errors, given_weights(sample_weight, len(errors)))


def absolute(
    y: Any, predicted: Any, *, sample_weight: ArrayLike | None = None, per_row: bool = False
) -> float | Floats:
    """|y − predicted|."""
    errors = _errors(y, predicted)
    return _reduce(np.abs(errors, out=errors), sample_weight, per_row)


def hinge(
    y: Any,
    scores: ArrayLike,
    *,
    classes: Any = None,
    sample_weight: ArrayLike | None = None,
    per_row: bool = False,
) -> float | Floats:
    """max(0, 1 − y·score), with y = +1 for the second class and −1 for the first.

    ``scores`` is what ``decision_function`` returns. If it has a column for each class, the
    one-against-all losses of a row are summed. Pass the model's ``classes_`` as ``classes``
    unless y holds every class.
    """
    return _reduce(_slacks(y, scores, classes).sum(axis=1), sample_weight, per_row)


def squared_hinge(
    y: Any,
    scores: ArrayLike,
    *,
    classes: Any = None,
    sample_weight: ArrayLike | None = None,
    per_row: bool = False,
) -> float | Floats:
    """max(0, 1 − y·score)². The arguments are those of `hinge`."""
    slacks = _slacks(y, scores, classes)
    return _reduce(np.einsum("ij,ij->i", slacks, slacks), sample_weight, per_row)


def ranking(
    y: Any,
    scores: ArrayLike,
    *,
    classes: Any = None,
    sample_weight: ArrayLike | None = None,
    per_row: bool = False,
) -> float | Floats:
    """max(0, 1 − own class's score + best rival's score). The arguments are those of `hinge`."""
    if np.ndim(scores) == 1 or np.shape(scores)[1:] == (1,):
        return hinge(y, scores, classes=classes, sample_weight=sample_weight, per_row=per_row)
    table, columns = _scores_and_columns(y, scores, classes)
    own_cells = np.arange(len(table)), columns
    own = table[own_cells]
    table[own_cells] = -np.inf
    return _reduce(np.maximum(0, 1 - own + table.max(axis=1)), sample_weight, per_row)


def _reduce(losses: Any, sample_weight: ArrayLike | None, per_row: bool) -> float | Floats:
    weights = given_weights(sample_weight, len(losses))
    if per_row:
        return np.asarray(losses if weights is None else losses * weights, np.float64)
    return weighted_mean(losses, weights)


def _are_fixed_strings(labels: Any) -> bool:
    """Whether they are sound as they stand, and need not become objects."""
    is_vector = type(labels) is np.ndarray and labels.ndim == 1 and labels.size > 0
    return is_vector and labels.dtype.kind == "U"


def _errors(y: Any, predicted: Any) -> Floats:
    truth = as_numbers(read_targets(y, "y"), "y")
    guesses = as_numbers(read_targets(predicted, "predicted"), "predicted")
    check_rows(truth, len(guesses), "predicted")
    return truth - guesses


def _slacks(y: Any, scores: ArrayLike, classes: Any) -> Floats:
    """max(0, 1 − y·score) for each row and machine."""
    table, columns = _scores_and_columns(y, scores, classes)
    if table.shape[1] == 1:
        table[:, 0] *= 1 - 2 * columns
    else:
        table[np.arange(len(table)), columns] *= -1
    table += 1
    return np.maximum(table, 0, out=table)


def _scores_and_columns(y: Any, scores: ArrayLike, classes: Any) -> tuple[Floats, Numbers]:
    """A 2-D copy of the scores, and each row's position among the classes."""
    truth, table = read_targets(y, "y"), np.asarray(scores, np.float64)
    if has_sets(truth):
        raise ValueError("A margin loss needs one label for each row, but y holds lists.")
    if table.ndim not in (1, 2):
        raise ValueError(f"scores must be a vector or a matrix, but has shape {table.shape}.")
    check_rows(truth, len(table), "scores")
    # NumPy is slow to reduce short rows, unless they lie by columns.
    by_rows = Matrix.of(table.reshape(len(table), -1))
    table = np.asarray(base.transposed(by_rows, Supervision(thread_count(None))).values.T)
    if not np.isfinite(table).all():
        raise ValueError(f"Row {np.isfinite(table).all(axis=1).argmin()} of scores is not finite.")
    found, codes = encode(truth)
    names = found.tolist()
    if classes is not None:
        known = read_like(truth, classes, "classes").tolist()
    else:
        known = [-1, 1] if table.shape[1] == 1 and set(names) <= {-1, 1} else names
    positions = {name: at for at, name in enumerate(known)}
    if not len(known) == len(positions) == max(2, table.shape[1]):
        raise ValueError(
            f"scores is for {max(2, table.shape[1])} classes, but "
            f"{'y' if classes is None else 'classes'} has {len(positions)}. "
            "Pass the model's classes_ as classes."
        )
    if unknown := [name for name in names if name not in positions]:
        raise ValueError(f"y holds {unknown[0]!r:.50}, which is not among the classes.")
    return table, np.array([positions[name] for name in names], np.intp)[codes]
