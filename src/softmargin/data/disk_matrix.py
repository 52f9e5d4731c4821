"""A sparse matrix in temporary files."""

import operator
import os
import tempfile
import warnings
import weakref
from array import array
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from softmargin._core.arguments import Longs, Survey
from softmargin.data.matrices import MAX_ROWS_OR_COLUMNS, check_shape, checked_matrix
from softmargin.data.stored_rows import StoredRows
from softmargin.system.positioned import read_at, write_at

Folder = str | os.PathLike[str]
MOUNTS = Path("/proc/self/mounts")


class DiskMatrix(StoredRows):
    """A sparse matrix in temporary files, which is built a batch of rows at a time.

    The files have no names, so they are gone once the matrix is closed or dropped, or the process
    ends in any way. It is a context manager.

    Parameters
    ----------
    n_features : int, optional
        The width that every batch must have. By default, the widest batch sets it.
    dtype : float32 or float64, default=float32
        The type in which values are stored. An entry takes 8 bytes, or 12 in float64.
    folder : path, optional
        By default the system's temporary folder, or /var/tmp if that one is in memory.
    memory : float, optional
        The bytes that training on it may use. By default, the machine's or the container's.

    Attributes
    ----------
    shape : tuple of int
        The rows so far, and their width.
    nnz, nbytes : int
        The entries, and their size on disk.
    bytes_read : int
        All that has been read so far.
    """

    def __init__(
        self,
        n_features: int | None = None,
        *,
        dtype: DTypeLike = np.float32,
        folder: Folder | None = None,
        memory: float | None = None,
    ) -> None:
        super().__init__(memory)
        self.dtype = np.dtype(dtype)
        if self.dtype not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {self.dtype}.")
        if n_features is not None and not 0 < operator.index(n_features) <= MAX_ROWS_OR_COLUMNS:
            raise ValueError(f"n_features must be 1 to {MAX_ROWS_OR_COLUMNS:,}, not {n_features}.")
        self.folder = os.fspath(_usual_folder() if folder is None else folder)
        self.survey = Survey(-1, -1, False, 0, 0.0, 0.0, 0.0)
        self._has_width, self._width = n_features is not None, int(n_features or 0)
        self._offsets = array("q", [0])
        with ExitStack() as stack:
            try:
                self._files = [
                    stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=self.folder))
                    for _ in ("values", "indices")
                ]
            except OSError as error:
                raise OSError(error.errno, error.strerror, self.folder) from None
            # Reading ahead would fetch rows of other blocks, which memory cannot keep till then.
            for file in self._files if hasattr(os, "posix_fadvise") else ():
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
            self._release = weakref.finalize(self, stack.pop_all().close)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._offsets) - 1, self._width

    @property
    def offsets(self) -> Longs:
        return np.frombuffer(self._offsets, np.int64)

    def append(self, X: Any) -> None:
        """Add the rows of a sparse matrix or an array. After an error, none has been added."""
        self._check_open()
        X = X if sparse.issparse(X) else sparse.csr_array(_as_floats(X))
        if X.ndim == 2 and X.shape[0] == 0:
            return
        check_shape(X)
        if self._has_width and X.shape[1] != self._width:
            raise ValueError(f"X has {X.shape[1]} features, but the matrix has {self._width}.")
        x, found = checked_matrix(X, 1, distinct_columns=True)
        if found.largest_squared_norm**0.5 > float(np.finfo(self.dtype).max):
            raise ValueError(f"X has values too large for {self.dtype}. Scale the features.")
        assert x.indices is not None
        assert x.offsets is not None
        entries = slice(found.nonzeros)
        self._store(
            x.values[entries].astype(self.dtype, copy=False),
            x.indices[entries].astype(np.int32, copy=False),
        )
        ends = (self.nnz + x.offsets[1:]).tobytes()
        try:
            self._offsets.frombytes(ends)
        except BufferError:  # Someone still holds a view of the offsets.
            self._offsets = self._offsets + array("q", ends)
        self._width = max(self._width, x.shape[1])
        self.survey = self.survey._replace(
            nonzeros=self.nnz + found.nonzeros,
            largest_squared_norm=max(self.survey.largest_squared_norm, found.largest_squared_norm),
            total_squared_norm=self.survey.total_squared_norm + found.total_squared_norm,
            total_root_length=self.survey.total_root_length + found.total_root_length,
        )

    def close(self) -> None:
        """Give the space on disk back."""
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        rows, width = self.shape
        return f"<DiskMatrix in {self.folder!r}: {rows:,} × {width:,}, {self.nnz:,} entries>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A DiskMatrix cannot be copied or pickled: its files have no names.")

    def _check_open(self) -> None:
        if not self._release.alive:
            raise ValueError("The matrix on disk has been closed.")

    def _store(self, *arrays: NDArray[Any]) -> None:
        try:
            for file, items in zip(self._files, arrays, strict=True):
                rest, at = items.data.cast("B"), self.nnz * items.itemsize
                while rest:
                    written = write_at(file, rest, at)
                    rest, at = rest[written:], at + written
        except OSError as error:
            advice = (
                f"{error.strerror}, after {self.nbytes / 1e6:,.0f} MB of the temporary matrix. "
                "Free some space, or name another folder with `folder`."
            )
            raise OSError(error.errno, advice, self.folder) from None

    def _fetch(self, start: int, values: NDArray[Any], indices: NDArray[Any]) -> None:
        self._check_open()
        for file, items in zip(self._files, (values, indices), strict=True):
            rest, at = items.data.cast("B"), start * items.itemsize
            while rest:
                if not (count := read_at(file, rest, at)):
                    raise OSError(f"The temporary matrix in {self.folder} has been cut short.")
                rest, at = rest[count:], at + count


def _as_floats(X: Any) -> NDArray[Any]:
    """SciPy takes neither float16 nor objects, as which a frame of mixed types comes."""
    array = np.asarray(X)
    if array.dtype.kind in "biufc" and array.dtype != np.float16:
        return array
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold numbers. Vectorize texts first: {error}") from None


def _usual_folder() -> str:
    usual = tempfile.gettempdir()
    for folder in (usual, "/var/tmp"):
        if os.access(folder, os.W_OK) and not _is_in_memory(folder):
            return folder
    warnings.warn(
        f"The temporary folder {usual} is in memory. Name one on a disk with `folder`.",
        stacklevel=3,
    )
    return usual


def _is_in_memory(folder: str) -> bool:
    kinds: dict[Path, str] = {}
    with suppress(OSError):
        for line in MOUNTS.read_text(errors="replace").splitlines():
            _, place, kind, *_ = line.split()
            kinds[Path(place)] = kind
    path = Path(folder).resolve()
    nearest = next((kinds[place] for place in (path, *path.parents) if place in kinds), None)
    return nearest in ("tmpfs", "ramfs")
