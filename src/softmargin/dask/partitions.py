"""Applying a vectorizer or a model to each partition of a Dask collection, lazily."""

from collections.abc import Iterator
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed


def transform(vectorizer: Any, texts: Any) -> Any:
    """A Dask array with a CSR block for each partition of a bag, series or array of texts.

    A ``HashingVectorizer`` is ready as it is. Any other vectorizer must have been fitted.
    """
    return _by_partition(vectorizer, "transform", texts)


def predict(model: Any, X: Any) -> Any:
    """A Dask array of the model's predictions for X, a collection of rows or texts."""
    return _by_partition(model, "predict", X)


def decision_function(model: Any, X: Any) -> Any:
    """A Dask array of the model's scores for X, a collection of rows or texts."""
    return _by_partition(model, "decision_function", X)


def predict_proba(model: Any, X: Any) -> Any:
    """A Dask array of the model's probabilities for X, a collection of rows or texts."""
    return _by_partition(model, "predict_proba", X)


def partitions_of(collection: Any, name: str) -> list[Any]:
    """Each is delayed, and holds whole rows."""
    if not hasattr(collection, "to_delayed"):
        raise TypeError(
            f"{name} must be a Dask array, dataframe or bag, not {type(collection).__name__}."
        )
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    array: Any = collection
    if array.ndim == 2 and array.numblocks[1] > 1:
        array = array.rechunk({1: -1})
    return list(array.to_delayed().ravel())


def row_counts(collection: Any) -> tuple[int, ...] | None:
    """Of each partition, if they are known without computing."""
    is_known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return collection.chunks[0] if is_known else None


def in_memory(partition: Any) -> Any:
    return list(partition) if isinstance(partition, Iterator) else partition


def row_count(partition: Any) -> int:
    return int(partition.shape[0] if hasattr(partition, "shape") else len(partition))


def _by_partition(model: Any, method: str, collection: Any) -> Any:
    partitions = partitions_of(collection, "The input")
    # One made-up row shows the result's type and width, and whether the model is ready.
    empty = _call(model, method, _blank_row(model, collection))[:0]
    sent, counts = delayed(model, traverse=False), row_counts(collection)
    blocks = [
        da.from_delayed(
            delayed(_apply)(sent, method, partition, empty), (rows, *empty.shape[1:]), meta=empty
        )
        for partition, rows in zip(partitions, counts or [np.nan] * len(partitions), strict=True)
    ]
    return da.concatenate(blocks)


def _blank_row(model: Any, collection: Any) -> Any:
    if not hasattr(model, "n_features_in_"):  # It reads texts, or columns that may be missing.
        return {name: [None] for name in getattr(model, "feature_names_in_", ())} or [""]
    if hasattr(collection, "columns"):
        return collection._meta.reindex([0], fill_value=0)
    return np.zeros((1, model.n_features_in_))


def _apply(model: Any, method: str, partition: Any, empty: Any) -> Any:
    rows = in_memory(partition)
    return _call(model, method, rows) if row_count(rows) else empty


def _call(model: Any, method: str, rows: Any) -> Any:
    """Lists of labels become an array of lists."""
    result = getattr(model, method)(rows)
    return np.fromiter(result, object, len(result)) if isinstance(result, list) else result
