"""From what callers pass to what the lower layers take. Nothing here changes an estimator."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from softmargin._core.arguments import Integers
from softmargin.data.documents import is_missing
from softmargin.data.labels import are_classes, encode, has_sets, read_targets
from softmargin.data.matrices import checked_matrix
from softmargin.data.weights import checked_sample_weights, weights_of_classes
from softmargin.training.data import TrainingRows

ClassWeight = Mapping[Any, float] | str | None


def as_array(X: Any) -> Any:
    """A sparse matrix or a table of numbers, whose entries are yet to be checked."""
    if sparse.issparse(X):
        return X
    # scikit-learn takes longer to look at a small table than we take to train on it.
    if (table := _plain_numbers(X)) is not None and table.ndim == 2:
        return table
    if _is_pandas(X, "DataFrame") and any(map(_is_sparse_dtype, X.dtypes)):
        return _sparse_frame_as_csr(X)
    return check_array(
        X, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False, input_name="X"
    )


def _plain_numbers(X: Any) -> NDArray[Any] | None:
    if type(X) in (np.ndarray, list):
        array = np.asarray(X)
        return array if array.dtype.kind in "biuf" else None
    if _is_pandas(X, "DataFrame"):
        dtypes = set(X.dtypes.array)
        if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return np.asarray(X.to_numpy(np.result_type(*dtypes)))
    return None


def _is_sparse_dtype(dtype: Any) -> bool:
    return _is_pandas(dtype, "SparseDtype")


def _sparse_frame_as_csr(frame: Any) -> Any:
    """pandas' own `to_coo` takes no dense column, nor truth values beside numbers."""
    rows, values = zip(*(_nonzeros(column) for _, column in frame.items()), strict=True)
    offsets = np.cumsum([0, *map(len, rows)])
    entries = as_array(np.concatenate(values)[:, None]).ravel()
    return sparse.csc_array((entries, np.concatenate(rows), offsets), frame.shape).tocsr()


def _nonzeros(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows and the values of a frame's column."""
    if _is_sparse_dtype(column.dtype):
        stored = column.array
        if not is_missing(stored.fill_value) and stored.fill_value == 0:
            return stored.sp_index.indices, stored.sp_values
        if column.isna().any():
            raise ValueError(
                f"Input X contains NaN, first in the sparse column {column.name!r}. If its "
                "missing values stand for zeros, pass X.fillna(0)."
            )
        column = column.sparse.to_dense()
    values = as_array(column.to_frame()).ravel()
    return values.nonzero()[0], values[values != 0]


def _is_pandas(value: Any, kind: str) -> bool:
    return type(value) is getattr(sys.modules.get("pandas"), kind, None)


def unwrapped(source: Any) -> Any:
    """An array, if becoming one is all that the source can do."""
    is_wrapper = hasattr(source, "__array__") and not hasattr(source, "__len__")
    return np.asarray(source) if is_wrapper else source


def records_as_columns(X: Any) -> Any:
    """A list of dicts becomes a dict of columns. Anything else stays as it is."""
    if not (isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)):
        return X
    return {name: [row.get(name) for row in X] for name in dict.fromkeys(chain.from_iterable(X))}


def has_names(X: Any, names: NDArray[Any] | None) -> bool:
    """Whether X plainly has these column names, or none. If not, scikit-learn must look."""
    if names is None:
        return type(X) in (np.ndarray, list) or sparse.issparse(X)
    return _is_pandas(X, "DataFrame") and X.columns.tolist() == list(names)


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
    class_weights = weights_of_classes(class_weight, classes, labels, rows.sample_weights)
    data = replace(rows, labels=labels, classes=classes, class_weights=class_weights)
    if np.count_nonzero(data.has_rows) < 2:
        raise ValueError(
            "Training needs at least 2 classes with a weight above zero, "
            f"but found {data.has_rows.sum()} class(es)."
        )
    return data


def label_matrix(y: Any, rows: int) -> Any:
    """y as a sparse matrix that stores only ones, if it has a column for each of several labels."""
    if not sparse.issparse(y):
        is_nested = isinstance(y, list) and y and isinstance(y[0], list | tuple)
        if is_nested and len(set(map(length_hint, y))) > 1:
            raise ValueError("y has lists of labels. MultiLabelBinarizer makes them a 0/1 matrix.")
        if y is None or plain_column(y) is not None:
            return None
        cells = np.asarray(y)
        if cells.ndim != 2 or cells.shape[1] < 2:
            return None
        is_nullable = cells.dtype == object and _is_pandas(y, "DataFrame")
        y = y.to_numpy(object, na_value=np.nan) if is_nullable else cells
    if y.ndim != 2 or y.shape[1] < 2:
        raise ValueError("A sparse y must be a 0/1 matrix, with a column for each label.")
    if y.shape[0] != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows} rows, y has {y.shape[0]}."
        )
    marks = y
    if sparse.issparse(y):
        marks = sparse.csr_array(y, copy=True)
        marks.check_format()
        marks.sum_duplicates()
    values = marks.data if sparse.issparse(y) else y
    if len(others := values[(values != 0) & (values != 1)]):
        raise ValueError(
            f"y has {y.shape[1]} columns, so it must be a 0/1 matrix of labels, but it holds "
            f"{others[:1].tolist()[0]!r:.30}. For one class a row, y should be a 1d array."
        )
    marks = sparse.csr_array(marks.astype(bool), dtype=np.float32)
    marks.eliminate_zeros()
    if not marks.nnz:
        raise ValueError("y is a matrix of labels, but no row has any.")
    return marks


def with_targets(rows: TrainingRows, y: ArrayLike | None) -> TrainingRows:
    targets = np.ascontiguousarray(_column(y, rows.x.shape[0]), np.float64)
    if not np.abs(targets).max() <= 1e100:
        raise ValueError("Input y contains NaN, infinity or a value beyond 1e100.")
    return replace(rows, targets=targets)


def plain_column(y: Any) -> NDArray[Any] | None:
    """y as a vector of numbers, strings or objects, unless it needs a closer look."""
    is_series = _is_pandas(y, "Series") and (isinstance(y.dtype, np.dtype) or y.dtype == "str")
    if not is_series and type(y) not in (np.ndarray, list):
        return None
    column = np.asarray(y)
    return column if column.ndim == 1 and column.dtype.kind in "biufUOT" else None


def _column(y: ArrayLike | None, rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if (column := plain_column(y)) is None:
        column = np.asarray(column_or_1d(y, warn=True))
    if len(column) != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows} rows, y has {len(column)}."
        )
    return column


def encoded_labels(y: ArrayLike | None, rows: int) -> tuple[NDArray[Any], Integers]:
    classes, labels = encode(_labels(y, rows))
    return classes, labels.astype(np.int32)


def _labels(y: ArrayLike | None, rows: int) -> NDArray[Any]:
    """The errors start as scikit-learn's do."""
    column = _column(y, rows)
    if column.dtype.kind not in "OTf":
        kind = "binary" if column.dtype.kind in "biuU" else type_of_target(column[:2], "y")
    elif column.dtype.kind == "f" and not np.isfinite(column).all():
        raise ValueError("Input y contains NaN or infinity.")
    else:
        try:
            targets = read_targets(column, "y")
        except ValueError as error:
            raise ValueError(f"Unknown label type. {error}") from None
        kind = "lists" if has_sets(targets) else "binary" if are_classes(targets) else "continuous"
        column = column if targets.dtype == object else targets
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A classifier needs discrete classes in y.")
    return column
