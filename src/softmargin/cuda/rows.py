"""A matrix's rows in the GPU's memory."""

from typing import Any, NamedTuple

import cupy
import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats, Integers, Matrix
from softmargin.cuda.launching import blocks_for, function, packed


def uploaded(array: NDArray[Any]) -> Any:
    """`cupy.asarray` would first copy it into pinned memory, which is slow to get."""
    copy = cupy.empty(array.shape, array.dtype)
    copy.set(array)
    return copy


class GpuMatrix:
    """`struct` is the Matrix of kernels.cu."""

    def __init__(self, matrix: Matrix) -> None:
        self.columns, self.dtype = matrix.shape[1], matrix.values.dtype
        self.is_sparse = matrix.is_sparse
        arrays: list[NDArray[Any]] = [matrix.values]
        if matrix.offsets is not None and matrix.indices is not None:
            entries = slice(matrix.offsets[0], matrix.offsets[-1])
            indices = matrix.indices[entries].astype(np.int32, copy=False)
            arrays = [matrix.values[entries], indices, matrix.offsets - entries.start]
        self._arrays = [uploaded(array) for array in arrays]
        addresses = [array.data.ptr for array in self._arrays] + [0, 0]
        self.struct = packed("3Pq", *addresses[:3], self.columns)


class Side(NamedTuple):
    """The rows along one side of a tile."""

    matrix: GpuMatrix
    rows: Any  # their numbers in `matrix`
    norms: Any  # squared, of all its rows

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def struct(self) -> NDArray[np.void]:
        return packed("PqP", self.rows.data.ptr, self.size, self.norms.data.ptr)

    def expanded(self, origin: Any, dtype: np.dtype[Any], order: str = "C") -> Any:
        """The rows as a dense array, less the origin unless that is None."""
        out = cupy.empty((self.size, self.matrix.columns), dtype, order)
        if self.matrix.is_sparse:
            out[...] = 0 if origin is None else -origin
        steps = [stride // dtype.itemsize for stride in out.strides]
        address = np.uintp(0 if origin is None else origin.data.ptr)
        arguments = (self.matrix.struct, self.rows, self.size, address, out, *steps)
        expand = function("expand", dtype, self.matrix.dtype)
        expand((blocks_for(self.size, 8),), (32, 8), arguments)
        return out


class GpuRows:
    """They stay on the GPU if they fit in `room` bytes. If not, each tile fetches its own."""

    def __init__(self, matrix: Matrix, norms: Floats, room: int) -> None:
        self._matrix, self._norms = matrix, norms
        rows, columns = matrix.shape
        self._resident: tuple[GpuMatrix, Any] | None = None
        self.bytes_per_row = 4  # that a side takes
        if matrix.entries * (matrix.values.itemsize + 4 * matrix.is_sparse) + 16 * rows <= room:
            self._resident = GpuMatrix(matrix), uploaded(norms)
        elif matrix.is_sparse:
            self.bytes_per_row += 16 + 12 * int(matrix.row_sizes().max())
        else:
            self.bytes_per_row += 8 + columns * matrix.values.itemsize

    def side(self, rows: Integers) -> Side:
        if self._resident:
            matrix, norms = self._resident
            return Side(matrix, uploaded(rows), norms)
        matrix = GpuMatrix(base.take_rows(self._matrix, rows))
        return Side(matrix, cupy.arange(len(rows), dtype=np.int32), uploaded(self._norms[rows]))
