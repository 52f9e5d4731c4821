"""The checks that a caller's matrix passes before native code relies on it."""

from typing import Any

import numpy as np
from scipy import sparse

from softmargin._core import base
from softmargin._core.arguments import Matrix, Supervision, Survey

MAX_ROWS_OR_COLUMNS = 2**31 - 1


def checked_matrix(X: Any, threads: int, *, distinct_columns: bool) -> tuple[Matrix, Survey]:
    """View a 2-D array or sparse matrix, and refuse it unless it is sound and finite.

    With `distinct_columns`, entries that share a position are summed, in a copy.
    """
    matrix = by_rows(viewed_matrix(X, threads), threads)
    survey = base.survey(matrix, distinct_columns, Supervision(threads))
    if survey.bad_index_row >= 0:
        raise ValueError(
            f"X is a malformed sparse matrix: row {survey.bad_index_row} has an index "
            f"outside 0 to {X.shape[1] - 1}."
        )
    if survey.bad_value_row >= 0:
        raise ValueError(_describe_bad_row(matrix, survey.bad_value_row))
    if survey.has_duplicates:
        summed = matrix.array().copy()
        summed.sum_duplicates()
        return checked_matrix(summed, threads, distinct_columns=False)
    return matrix, survey


def viewed_matrix(X: Any, threads: int) -> Matrix:
    """A matrix whose shape and row offsets are sound. Its entries are yet to be checked."""
    check_shape(X)
    if not sparse.issparse(X):
        return Matrix(X.shape, Matrix.of(X.T).values.T) if X.flags.fnc else Matrix.of(X)
    if X.format == "csc":  # SciPy's conversion can take seconds, and is deaf to Ctrl-C.
        return base.transposed(Matrix.of(_sound_copy(X).T), Supervision(threads))
    return Matrix.of(as_csr(X))


def by_rows(matrix: Matrix, threads: int) -> Matrix:
    if not matrix.lies_by_columns:
        return matrix
    return base.transposed(matrix.transposed(), Supervision(threads))


def check_shape(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, but X has shape {X.shape}. Reshape your data.")
    if min(X.shape) == 0:
        missing = "sample" if X.shape[0] == 0 else "feature"
        raise ValueError(
            f"Found array with 0 {missing}(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    if max(X.shape) > MAX_ROWS_OR_COLUMNS:
        raise ValueError(f"X has shape {X.shape}, but neither may pass {MAX_ROWS_OR_COLUMNS:,}.")
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")


def as_csr(X: Any) -> Any:
    if X.format != "csr":
        X = _sound_copy(X).tocsr()
    _check_offsets(X)
    return X


def row_range(X: Any, start: int, stop: int) -> Any:
    """X[start:stop], a copy if X is CSR. SciPy's own slicing crashes if it is refused memory."""
    if isinstance(X, np.ndarray):
        return X[start:stop]
    offsets = X.indptr[start : stop + 1]
    entries = slice(offsets[0], offsets[-1])
    parts = X.data[entries].copy(), X.indices[entries].copy(), offsets - offsets[0]
    return type(X)(parts, shape=(len(offsets) - 1, X.shape[1]))


def _sound_copy(X: Any) -> Any:
    """Conversions trust the indices. SciPy's constructors and check_format do not."""
    try:
        X = X.copy()
        if hasattr(X, "check_format"):
            X.check_format(full_check=True)
            if np.diff(X.indptr).min(initial=0) < 0:  # which it overlooks if the last is 0
                raise ValueError("indptr must not fall.")
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    return X


def _check_offsets(X: Any) -> None:
    offsets, rows = X.indptr, X.shape[0]
    if offsets.dtype.kind not in "iu" or X.indices.dtype.kind not in "iu":
        fault = "indices and indptr must be integers"
    elif offsets.shape != (rows + 1,) or offsets[0] != 0:
        fault = f"indptr must start at 0 and have {rows + 1} entries"
    elif np.count_nonzero(offsets[1:] < offsets[:-1]):
        fault = "indptr must not fall"
    elif X.data.ndim != 1 or X.indices.shape != X.data.shape or offsets[-1] > len(X.data):
        fault = "data and indices must be equally long, and reach the end of indptr"
    else:
        return
    raise ValueError(f"X is a malformed sparse matrix: {fault}.")


def _describe_bad_row(matrix: Matrix, row: int) -> str:
    values = matrix.values[row if matrix.offsets is None else slice(*matrix.offsets[row : row + 2])]
    if np.isnan(values).any():
        return f"Input X contains NaN, first in row {row}. Drop or impute the missing values."
    if np.isinf(values).any():
        return f"Input X contains infinity, first in row {row}."
    return f"Input X has values too large to square, first in row {row}. Scale the features."
