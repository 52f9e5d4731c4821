"""Sparse matrices that stay on disk, and are read a few rows at a time."""

import mmap
from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Longs, Matrix, Survey
from softmargin.data.matrices import checked_matrix
from softmargin.system import resources

BATCH_BYTES = 1 << 26


class StoredRows(ABC):
    """A checked CSR matrix, of which only the offsets are in memory."""

    ndim = 2
    dtype: np.dtype[Any]
    survey: Survey

    def __init__(self, memory: float | None) -> None:
        if memory is not None and not (isinstance(memory, Real) and 0 < float(memory) < np.inf):
            raise ValueError(
                f"memory must be a finite number of bytes above zero, such as 4e9, not {memory!r}."
            )
        self.memory = memory or resources.memory_limit()
        self.bytes_read = 0

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def offsets(self) -> Longs: ...

    @abstractmethod
    def _fetch(self, start: int, values: NDArray[Any], indices: NDArray[Any]) -> None:
        """Fill the arrays with the entries from `start` on."""

    @property
    def nnz(self) -> int:
        return self.survey.nonzeros

    @property
    def entry_bytes(self) -> int:
        return self.dtype.itemsize + 4

    @property
    def nbytes(self) -> int:
        return self.nnz * self.entry_bytes

    def cuts(self, pieces: int) -> Longs:
        """The rows that bound so many pieces of about equal size, some of which may be empty."""
        sizes = self.offsets + np.arange(len(self.offsets))  # An empty row takes memory too.
        return sizes.searchsorted(np.linspace(0, sizes[-1], pieces + 1).astype(np.int64))

    def read(self, starts: Longs, stops: Longs) -> tuple[Longs, Matrix]:
        """The numbers and the content of the rows in these ranges."""
        rows = np.concatenate([np.arange(*ends) for ends in zip(starts, stops, strict=True)])
        stored = self.offsets
        offsets = np.concatenate([[0], (stored[rows + 1] - stored[rows]).cumsum()])
        values, indices = np.empty(offsets[-1], self.dtype), np.empty(offsets[-1], np.int32)
        at = 0
        for start, stop in zip(stored[starts].tolist(), stored[stops].tolist(), strict=True):
            part = slice(at, at := at + stop - start)
            self._fetch(start, values[part], indices[part])
        self.bytes_read += at * self.entry_bytes
        return rows, Matrix((len(rows), self.shape[1]), values, indices, offsets)

    def batches(self) -> Iterator[Any]:
        """All the rows in order, as one `csr_array` after another."""
        cuts = np.unique(self.cuts(1 + int(self.nbytes // min(BATCH_BYTES, self.memory / 8))))
        for at in range(len(cuts) - 1):
            yield self.read(cuts[at : at + 1], cuts[at + 1 : at + 2])[1].array()

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("Only LinearSVC takes a matrix on disk. For all else, use its batches().")


class MappedMatrix(StoredRows):
    """A caller's memory-mapped CSR matrix. Checking it takes one pass."""

    def __init__(self, X: Any) -> None:
        super().__init__(None)
        if X.data.dtype not in (np.float32, np.float64) or X.indices.dtype.kind != "i":
            raise ValueError(
                "A matrix that is larger than memory must hold float32 or float64, "
                f"not {X.dtype}. Append its rows to a DiskMatrix."
            )
        self._x, self.survey = checked_matrix(
            X, resources.thread_count(None), distinct_columns=True
        )
        self.dtype = self._x.values.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return self._x.shape

    @property
    def offsets(self) -> Longs:
        assert self._x.offsets is not None
        return self._x.offsets

    def _fetch(self, start: int, values: NDArray[Any], indices: NDArray[Any]) -> None:
        assert self._x.indices is not None
        values[:] = self._x.values[start : start + len(values)]
        indices[:] = self._x.indices[start : start + len(values)]


def stored_rows(X: Any) -> StoredRows | None:
    """X as rows on disk, if it is a DiskMatrix or is mapped and leaves too little memory."""
    if isinstance(X, StoredRows):
        return X
    if not (isinstance(X, sparse.csr_array | sparse.csr_matrix) and _is_mapped(X.data)):
        return None
    is_large = X.data.nbytes + X.indices.nbytes > 0.75 * resources.memory_limit()
    return MappedMatrix(X) if is_large else None


def _is_mapped(values: Any) -> bool:
    while isinstance(values, np.ndarray | memoryview):
        values = values.obj if isinstance(values, memoryview) else values.base
    return isinstance(values, mmap.mmap)
