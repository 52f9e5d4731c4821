"""Checking a partition on its worker, making a shard of it, and describing that to the client."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.dask.partitions import in_memory, row_count
from softmargin.dask.shard import Shard
from softmargin.data.matrices import checked_matrix
from softmargin.data.weights import checked_sample_weights
from softmargin.estimators import validation


class Census(NamedTuple):
    features: int
    classes: NDArray[Any]
    weights: Floats  # of each class


def checked_shard(number: int, X: Any, y: Any, sample_weight: Any) -> Shard | None:
    """None if the partition has nothing to train on, as may happen after a filter."""
    X, y, sample_weight = map(in_memory, (X, y, sample_weight))
    if not row_count(X) and not row_count(y):
        return None
    try:
        return _shard_of(X, y, sample_weight)
    except ValueError as error:  # Its rows and sizes are those of the partition.
        raise ValueError(f"Partition {number}: {error}") from error


def check_one_label(y: Any) -> None:
    """For a collection, or for labels in memory."""
    if isinstance(y, list):
        has_several = any(isinstance(cell, list | tuple | set) and len(cell) != 1 for cell in y)
    else:
        has_several = getattr(y, "ndim", 1) == 2 and y.shape[1] > 1
    if has_several:
        raise ValueError(
            "Training on shards needs one class for each row, but y has several labels a row. Fit "
            "a model for each label, or use softmargin.dask.spread if X fits on a worker."
        )


def _shard_of(X: Any, y: Any, sample_weight: Any) -> Shard:
    rows = row_count(X)
    check_one_label(y)
    _check_order(X, y, "y")
    _check_order(X, sample_weight, "sample_weight")
    classes, labels = validation.encoded_labels(y, rows)
    if sample_weight is not None and not np.any(sample_weight):
        weights = 0 * checked_sample_weights(np.ones_like(sample_weight), rows)
    else:
        weights = checked_sample_weights(sample_weight, rows)
    x = checked_matrix(validation.as_array(X), 1, distinct_columns=True)[0]
    return Shard(x, classes, labels, weights)


def _check_order(X: Any, column: Any, name: str) -> None:
    """Rows are paired by position, and pandas' index can show that this would be wrong."""
    if not (hasattr(X, "iloc") and hasattr(column, "iloc")) or X.index.equals(column.index):
        return
    if len(X) == len(column) and X.index.isin(column.index).all():
        raise ValueError(
            f"X and {name} have the same index in different orders, so rows would be mismatched. "
            "Take both from one dataframe, and persist that rather than each of them. To pair "
            "them by position, call reset_index(drop=True) on both."
        )


def census_of(shard: Shard | None) -> Census | None:
    if shard is None:
        return None
    weights = np.bincount(shard.labels, shard.weights).astype(np.float64)
    return Census(shard.x.shape[1], shard.classes, weights)
