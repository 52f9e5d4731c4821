"""From what callers pass to what the lower layers take. Nothing here changes an estimator."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from softmargin._core.arguments import Floats, Integers
from softmargin.models.inputs import checked_matrix
from softmargin.training.data import TrainingRows
from softmargin.training.weights import balancing_weights, check_weights, checked_sample_weights

ClassWeight = Mapping[Any, float] | str | None


def as_array(X: Any) -> Any:
    """Convert anything but a sparse matrix or a float table, which are checked natively."""
    if sparse.issparse(X) or (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"):
        return X
    return check_array(
        X, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False, input_name="X"
    )


def weighted_rows(table: Any, sample_weight: ArrayLike | None, threads: int) -> TrainingRows:
    x, survey = checked_matrix(table, threads, distinct_columns=True)
    rows = x.shape[0]
    return TrainingRows(
        x, survey, checked_sample_weights(sample_weight, rows), np.zeros(rows, np.int32)
    )


def with_classes(
    rows: TrainingRows, y: ArrayLike | None, class_weight: ClassWeight
) -> TrainingRows:
    classes, labels = encoded_labels(y, rows.x.shape[0])
    if len(classes) < 2:
        raise ValueError(
            f"Training needs at least 2 classes, but y has only 1 class: {classes[0]}."
        )
    class_weights = _class_weights(class_weight, classes, labels, rows.sample_weights)
    data = replace(rows, labels=labels, classes=classes, class_weights=class_weights)
    if data.has_rows.sum() < 2:
        raise ValueError(
            "Training needs at least 2 classes with a weight above zero, "
            f"but found {data.has_rows.sum()} class(es)."
        )
    return data


def with_targets(rows: TrainingRows, y: ArrayLike | None) -> TrainingRows:
    targets = np.ascontiguousarray(_column(y, rows.x.shape[0]), np.float64)
    if not np.abs(targets).max() <= 1e100:
        raise ValueError("Input y contains NaN, infinity or a value beyond 1e100.")
    return replace(rows, targets=targets)


def _column(y: ArrayLike | None, rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    column: NDArray[Any] = column_or_1d(y, warn=True)
    if len(column) != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows} rows, y has {len(column)}."
        )
    return column


def encoded_labels(y: ArrayLike | None, rows: int) -> tuple[NDArray[Any], Integers]:
    column = _column(y, rows)
    if column.dtype == object and all(isinstance(label, Real) for label in column):
        column = np.array(column.tolist())
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        raise ValueError("Input y contains NaN or infinity.")
    if column.dtype.kind in "OUT":
        return _encode_strings(column)
    if column.dtype.kind == "i" and column.min() >= 0 and column.max() < len(column):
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


def _class_weights(
    class_weight: ClassWeight, classes: NDArray[Any], labels: Integers, sample_weights: Floats
) -> Floats:
    if isinstance(class_weight, str):
        return balancing_weights(labels, sample_weights, len(classes))
    given, names = class_weight or {}, classes.tolist()
    # A fold may lack a class that has a weight, but then the dict names all the others.
    if given.keys() - names and set(names) - given.keys():
        raise ValueError(
            f"class_weight names {sorted(given.keys() - names, key=str)}, which y does not have, "
            f"and not {sorted(set(names) - given.keys())}, which it has."
        )
    weights = np.array([given.get(name, 1) for name in names], np.float64)
    check_weights(weights, "class_weight")
    return weights
