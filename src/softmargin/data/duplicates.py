"""Recognising test rows that also occur in training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin.data.documents import documents_in, is_missing
from softmargin.data.groups import Numbers, group_numbers
from softmargin.data.matrices import as_csr, row_range

Hashes = NDArray[np.uint64]

VALUES_AT_A_TIME = 2**16  # small enough to stay in the cache
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


def input_keys(X: Any, X_train: Any) -> tuple[Numbers, Numbers]:
    """A number for each row of either. Equal inputs get the same one.

    Numeric rows are compared by a 64-bit hash, which is the same for dense and sparse storage.
    """
    test, train = _table(X), _table(X_train)
    if test.shape[1] != train.shape[1]:
        raise ValueError(f"X has {test.shape[1]} columns, but X_train has {train.shape[1]}.")
    if test.dtype == object or train.dtype == object:
        columns = np.concatenate([test, train]).T
        hashes = _hashes(np.column_stack([_cell_numbers(column) for column in columns]))
    else:
        hashes = np.concatenate([_hashes(test), _hashes(train)])
    keys = group_numbers(hashes)
    return keys[: test.shape[0]], keys[test.shape[0] :]


def _table(X: Any) -> Any:
    """A CSR matrix, or a 2-D array of numbers or objects."""
    if sparse.issparse(X):
        return as_csr(X)
    if len(getattr(X, "shape", (0,))) > 1:
        table = np.asarray(X)
    else:
        items = list(documents_in(X))
        rows_are_lists = set(map(type, items)) <= {list, tuple, np.ndarray}
        table = np.array(items, object) if rows_are_lists else np.fromiter(items, object)
    table = table.reshape(len(table), -1)
    return table if table.dtype.kind in "biuf" else table.astype(object, copy=False)


def _cell_numbers(column: NDArray[Any]) -> Numbers:
    cells = column.tolist()
    if set(map(type, cells)) != {str}:
        cells = [
            "" if is_missing(cell) else cell if cell.__hash__ else repr(cell) for cell in cells
        ]
    return group_numbers(cells)


def _hashes(table: Any) -> Hashes:
    rows, width = table.shape
    step = max(1, VALUES_AT_A_TIME * rows // max(1, table.size))
    chunks = (row_range(table, start, start + step) for start in range(0, rows, step))
    if sparse.issparse(table):
        return np.concatenate([_sparse_hashes(chunk) for chunk in chunks])
    factors = _column_factors(np.arange(width))
    return np.concatenate([_cell_hashes(chunk, factors).sum(axis=1) for chunk in chunks])


def _sparse_hashes(chunk: Any) -> Hashes:
    if not chunk.has_canonical_format:
        chunk = chunk.copy()
        chunk.sum_duplicates()
    totals = np.zeros(len(chunk.data) + 1, np.uint64)
    np.cumsum(_cell_hashes(chunk.data, _column_factors(chunk.indices)), out=totals[1:])
    return np.asarray(np.diff(totals[chunk.indptr]))


def _column_factors(columns: NDArray[Any]) -> Hashes:
    factors = _scramble(columns.astype(np.uint64) + np.uint64(1), SCRAMBLER)
    factors |= np.uint64(1)  # an odd factor loses no bits
    return factors


def _cell_hashes(values: NDArray[Any], factors: Hashes) -> Hashes:
    """Zero for a zero, so that it does not matter whether one is stored."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # the sum turns −0 into 0
    bits ^= bits >> np.uint64(32)
    return _scramble(_scramble(bits, factors), SCRAMBLER)


def _scramble(bits: Hashes, factors: Hashes | np.uint64) -> Hashes:
    bits *= factors
    bits ^= bits >> np.uint64(29)
    return bits
