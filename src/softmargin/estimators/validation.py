"""From what callers pass to what the lower layers take. Nothing here changes an estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from softmargin._core.arguments import Floats, Integers
from softmargin.models.inputs import checked_matrix
from softmargin.training.data import LabelledRows

ClassWeight = Mapping[Any, float] | str | None


def as_array(X: Any) -> Any:
    """Convert anything but a sparse matrix or a float table, which are checked natively."""
    if sparse.issparse(X) or (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"):
        return X
    return check_array(
        X, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False, input_name="X"
    )


def labelled_rows(
    X: Any, y: ArrayLike, sample_weight: ArrayLike | None, class_weight: ClassWeight, threads: int
) -> LabelledRows:
    x, survey = checked_matrix(as_array(X), threads, distinct_columns=True)
    classes, labels = _encode(y, x.shape[0])
    weights = _sample_weights(sample_weight, x.shape[0])
    return LabelledRows(
        x, survey, classes, labels, weights, _class_weights(class_weight, classes, labels, weights)
    )


def _encode(y: ArrayLike | None, rows: int) -> tuple[NDArray[Any], Integers]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    column = column_or_1d(y, warn=True)
    if len(column) != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows} rows, y has {len(column)}."
        )
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        raise ValueError("Input y contains NaN or infinity.")
    if column.dtype.kind in "OU":
        return _encode_strings(column)
    if column.dtype.kind == "i" and column.min() >= 0 and column.max() < rows:
        present = np.bincount(column) > 0
        positions = np.cumsum(present, dtype=np.int32) - 1
        return np.flatnonzero(present).astype(column.dtype), positions[column]
    classes = np.unique(column)
    # Two values show the type, except that any one float may be a fraction.
    kind = type_of_target(classes if classes.dtype.kind == "f" else classes[:2], input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A classifier needs discrete classes in y.")
    return classes, np.searchsorted(classes, column).astype(np.int32)


def _encode_strings(column: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """Hashing is many times faster than sorting."""
    strings = column.tolist()
    distinct = set(strings)
    for label in distinct:
        if not isinstance(label, str):
            raise ValueError(
                f"Unknown label type: y has dtype object and holds {label!r}. "
                "Labels must be all strings or all numbers, and none may be missing."
            )
    positions = {label: at for at, label in enumerate(sorted(distinct))}
    labels = np.fromiter(map(positions.__getitem__, strings), np.int32, len(column))
    return np.array(list(positions), column.dtype), labels


def _sample_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64, order="C")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    _check_weights(weights, "sample_weight")
    return weights


def _class_weights(
    class_weight: ClassWeight, classes: NDArray[Any], labels: Integers, sample_weights: Floats
) -> Floats:
    if isinstance(class_weight, str):
        totals = np.bincount(labels, sample_weights)
        mean_total = totals[totals > 0].mean()
        return np.asarray(mean_total / np.where(totals > 0, totals, np.inf))
    given, names = class_weight or {}, classes.tolist()
    # A fold may lack a class that has a weight, but then the dict names all the others.
    if given.keys() - names and set(names) - given.keys():
        raise ValueError(
            f"class_weight names {sorted(given.keys() - names, key=str)}, which y does not have, "
            f"and not {sorted(set(names) - given.keys())}, which it has."
        )
    weights = np.array([given.get(name, 1) for name in names], np.float64)
    _check_weights(weights, "class_weight")
    return weights


def _check_weights(weights: Floats, name: str) -> None:
    if not np.isfinite(weights).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if weights.min() < 0:
        raise ValueError(f"{name} contains a negative value, {weights.min():g}.")
    if weights.max() == 0:
        raise ValueError(f"{name} must contain at least one non-zero weight.")
