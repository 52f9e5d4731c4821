"""Applying a vectorizer or a model to each partition of a Dask collection, lazily."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from sklearn import config_context, get_config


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
    """Each is delayed, and holds whole rows.

    The graph is not optimised. That would give X and y each its own copy of a task that they have
    in common, and two copies of a shuffle put the rows in two different orders.
    """
    if not hasattr(collection, "to_delayed"):
        raise TypeError(
            f"{name} must be a Dask array, dataframe or bag, not {type(collection).__name__}."
        )
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed(optimize_graph=False))
    array: Any = collection
    if array.ndim == 2 and array.numblocks[1] > 1:
        array = array.rechunk({1: -1})
    return list(array.to_delayed(optimize_graph=False).ravel())


def row_counts(collection: Any) -> tuple[int, ...] | None:
    """Of each partition, if they are known without computing."""
    is_known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return collection.chunks[0] if is_known else None


def in_memory(partition: Any) -> Any:
    return list(partition) if isinstance(partition, Iterator) else partition


def row_count(partition: Any) -> int:
    return int(partition.shape[0] if hasattr(partition, "shape") else len(partition))


def is_frame(collection: Any) -> bool:
    return hasattr(collection, "columns")


def made_up_rows(frame: Any) -> Any:
    """A pandas frame with the columns and types of a Dask one."""
    from dask.dataframe.dispatch import make_meta, meta_nonempty  # These need pandas.

    return meta_nonempty(make_meta(frame))


def _by_partition(model: Any, method: str, collection: Any) -> Any:
    partitions, counts = partitions_of(collection, "The input"), row_counts(collection)
    # The result is computed later, when the caller may have fitted the model again.
    as_it_is_now = delayed(deepcopy(model), traverse=False)
    apply = partial(delayed(_apply), as_it_is_now, method, get_config())
    try:
        with warnings.catch_warnings(action="ignore"):
            example = _call(model, method, _made_up_input(model, collection))
    except Exception:
        # An encoder may take only the categories that it knows. Any other fault shows again.
        results = (apply(partition, None).compute() for partition in partitions)
        if (example := next((result for result in results if result is not None), None)) is None:
            raise
    empty = example[:0]  # has the result's type and width
    blocks = [
        da.from_delayed(apply(partition, empty), (rows, *empty.shape[1:]), meta=empty)
        for partition, rows in zip(partitions, counts or [np.nan] * len(partitions), strict=True)
    ]
    return da.concatenate(blocks)


def _made_up_input(model: Any, collection: Any) -> Any:
    if is_frame(collection):
        return made_up_rows(collection)
    return np.zeros((1, model.n_features_in_)) if hasattr(model, "n_features_in_") else [""]


def _apply(model: Any, method: str, config: dict[str, Any], partition: Any, empty: Any) -> Any:
    rows = in_memory(partition)
    with config_context(**config):
        return _call(model, method, rows) if row_count(rows) else empty


def _call(model: Any, method: str, rows: Any) -> Any:
    """Lists of labels become an array of lists, and a data frame an array."""
    result = getattr(model, method)(rows)
    if isinstance(result, list):
        return np.fromiter(result, object, len(result))
    return np.asarray(result) if is_frame(result) else result
