"""Collecting the weights or duals of many machines in a bounded number of bytes."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Reals = NDArray[np.floating]
SLACK = 1.25  # by which the entries may exceed their room between two thinnings
ENTRIES_AT_A_TIME = 2**18
THINNED = "of the weights were dropped, to fit into memory."


class ThinnedRows:
    """A sparse matrix that is filled row by row, and keeps the largest entries that fit `size`.

    An entry's size is its magnitude times its column's scale, which is asked for only if needed.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        size: float,
        scales: Callable[[], Reals] | None = None,
    ) -> None:
        self._shape, self._room, self._find_scales = shape, size / (dtype.itemsize + 4), scales
        self._rows = [(np.zeros(0, np.int32), np.zeros(0, dtype))] * shape[0]
        self._offered = self._held = 0
        self._least = 0.0

    @property
    def dropped(self) -> float:
        """The fraction of the entries."""
        return 1 - self._held / self._offered if self._offered else 0

    def add(self, rows: Any) -> None:
        """Take the rows that are not empty from a matrix of the same shape."""
        rows = sparse.csr_array(rows)
        for row in np.flatnonzero(np.diff(rows.indptr)).tolist():
            part = slice(*rows.indptr[row : row + 2])
            self._put(row, rows.indices[part].astype(np.int32), rows.data[part].copy())

    def put(self, row: int, values: Reals) -> None:
        columns = np.flatnonzero(values)
        self._put(row, columns.astype(np.int32), values[columns])

    def take(self) -> Any:
        """The matrix. No rows stay here."""
        if self._held > self._room:
            self._thin()
        offsets = np.cumsum([0, *(len(columns) for columns, _ in self._rows)])
        offsets = offsets.astype(sparse.get_index_dtype(maxval=offsets[-1]))
        columns, values = map(np.concatenate, zip(*self._rows, strict=True))
        self._rows = []
        return sparse.csr_array((values, columns, offsets), self._shape)

    def _put(self, row: int, columns: NDArray[np.int32], values: Reals) -> None:
        self._offered += len(values)
        self._rows[row] = self._large(columns, values) if self._least else (columns, values)
        self._held += len(self._rows[row][0])
        if self._held > SLACK * self._room:
            self._thin()

    def _thin(self) -> None:
        sizes = np.concatenate([self._sizes(*row) for row in self._rows])
        excess = len(sizes) - int(self._room)
        sizes.partition(excess - 1)
        self._least = sizes[excess - 1]
        del sizes
        for at, row in enumerate(self._rows):
            self._rows[at] = self._large(*row)
        self._held = sum(len(columns) for columns, _ in self._rows)

    def _large(self, columns: NDArray[np.int32], values: Reals) -> tuple[Any, Any]:
        is_kept = self._sizes(columns, values) > self._least
        return columns[is_kept], values[is_kept]

    def _sizes(self, columns: NDArray[np.int32], values: Reals) -> Reals:
        return np.asarray(np.abs(values) * (1 if self._scales is None else self._scales[columns]))

    @cached_property
    def _scales(self) -> Reals | None:
        return self._find_scales() if self._find_scales else None


def column_peaks(batches: Iterable[Any], width: int) -> Reals:
    """Each column's largest magnitude. Times a weight, it is the most that a score can lose."""
    peaks = np.zeros(width, np.float32)
    for x in batches:
        if isinstance(x, np.ndarray):
            np.maximum(peaks, np.maximum(x.max(axis=0), -x.min(axis=0)), out=peaks)
            continue
        for start in range(0, x.nnz, ENTRIES_AT_A_TIME):
            part = slice(start, min(start + ENTRIES_AT_A_TIME, x.nnz))
            np.maximum.at(peaks, x.indices[part], np.abs(x.data[part], dtype=np.float32))
    return peaks


def thinning_notes(dropped: float) -> list[str]:
    note = f"The smallest {dropped:.0%} {THINNED}"
    return [note] if dropped >= 0.005 else []
