"""Matrices to svmlight files."""

from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from softmargin._core import io
from softmargin._core.arguments import Floats, Longs, Matrix
from softmargin.data.labels import has_sets, read_targets
from softmargin.data.matrices import as_csr, check_shape, row_range
from softmargin.io.streams import File, map_ahead, write_blocks
from softmargin.io.svmlight.reading import first_index
from softmargin.system.resources import thread_count

BLOCK_ENTRIES = 1 << 16


def write_svmlight(
    X: Any,
    y: Any,
    path: File,
    *,
    zero_based: bool = True,
    query_id: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> None:
    """Write an svmlight file from which `read_svmlight` gets the same shape and values.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Finite numbers that float64 holds exactly.
    y : array-like, list of collections, or indicator matrix
        A number for each row. For multi-label data, a collection of numbers for each
        row, or a 2-D array or sparse matrix of 0 and 1.
    path : path or binary file
        A path that ends in .gz, .bz2 or .xz is compressed. If writing fails, an
        existing file is left as it was.
    zero_based : bool, default=True
        Column j gets index j, or j + 1 if False, which LIBSVM and LIBLINEAR need.
    query_id : array-like of int, optional
        A query id for each row.
    n_jobs : int, optional
        The number of threads. By default, every allowed core.
    """
    base = first_index(zero_based)
    X = _checked_features(X)
    rows = X.shape[0]
    labels, label_offsets = _labels(y)
    if len(label_offsets) - 1 != rows:
        raise ValueError(f"X has {rows:,} rows, but y has {len(label_offsets) - 1:,}.")
    query_ids = None if query_id is None else _exactly(query_id, np.int64, "query_id")
    if query_ids is not None and query_ids.shape != (rows,):
        raise ValueError(f"X has {rows:,} rows, but query_id has shape {query_ids.shape}.")

    # The format has no header, so only an explicit zero can show an empty last column.
    last_column_is_empty = not _last_column(X).any()
    step = max(1, BLOCK_ENTRIES * rows // (X.size + rows))

    def format_block(start: int) -> bytes:
        return io.format_svmlight(
            _block(X, start, start + step),
            labels,
            label_offsets[start:],
            None if query_ids is None else query_ids[start:],
            first_index=base,
            marks_width=start == 0 and last_column_is_empty,
        )

    with closing(map_ahead(format_block, range(0, rows, step), thread_count(n_jobs))) as blocks:
        write_blocks(blocks, path)


def _checked_features(X: Any) -> Any:
    X = X if sparse.issparse(X) else np.asarray(X)
    check_shape(X)
    if not sparse.issparse(X):
        return X
    X = as_csr(X)
    if X.nnz and not 0 <= X.indices[: X.nnz].min() <= X.indices[: X.nnz].max() < X.shape[1]:
        raise ValueError(f"X is a malformed sparse matrix: an index is not 0 to {X.shape[1] - 1}.")
    return X


def _last_column(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return X[:, -1]
    entries = np.flatnonzero(X.indices[: X.nnz] == X.shape[1] - 1)
    return np.bincount(X.indptr.searchsorted(entries, "right"), X.data[entries].astype(float))


def _block(X: Any, start: int, stop: int) -> Matrix:
    """Some rows, with rising columns and float64 values."""
    block = row_range(X, start, stop)
    if isinstance(block, np.ndarray):
        return Matrix.of(_exactly(block, np.float64, "X"))
    if not block.has_sorted_indices and block.shape[1] < 8 * block.nnz:
        block = block.tocsc().tocsr()  # a counting sort, several times faster than comparing
    block.sum_duplicates()
    block.data = _exactly(block.data, np.float64, "X")
    return Matrix.of(block)


def _labels(y: Any) -> tuple[Floats, Longs]:
    """Every row's labels, and the offsets at which the rows start."""
    targets = read_targets(y, "y")
    if not has_sets(targets):
        return _exactly(targets, np.float64, "y"), np.arange(len(targets) + 1, dtype=np.int64)
    labels = _exactly(list(chain.from_iterable(map(sorted, targets))), np.float64, "y")
    counts = np.fromiter(map(len, targets), np.int64)
    if counts.max(initial=0) == 1:
        # Only a comma shows that a file is multi-label, and "3,3" is the same set as "3".
        labels = np.insert(labels, 0, labels[0])
        counts[counts.argmax()] = 2
    return labels, np.concatenate([[0], counts.cumsum(dtype=np.int64)])


def _exactly(numbers: ArrayLike, dtype: type, name: str) -> NDArray[Any]:
    """A contiguous array of `dtype`, unless the conversion would change a value."""
    given = np.asarray(numbers)
    if given.dtype == object:
        given = np.array(given.tolist())
    if given.dtype.kind not in "biuf":
        raise ValueError(f"An svmlight file holds only numbers, but {name} is {given.dtype}.")
    if not np.isfinite(given).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    with np.errstate(invalid="ignore", over="ignore"):
        converted: NDArray[Any] = np.require(given, dtype, ["C_CONTIGUOUS", "ALIGNED"])
        changed = (converted.astype(given.dtype, copy=False) != given) | (converted != given)
    if changed.any():
        raise ValueError(f"{name} holds {given[changed][0]}, which {np.dtype(dtype)} cannot.")
    return converted
