"""The kernel values k(x_t, z_s), a tile at a time.

A matrix product gives a tile's dot products. A second pass turns them into kernel values, and
either stores those or sums them at once.
"""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from threading import Event
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats, Integers, Kernel, Matrix, Supervision
from softmargin.cuda.launching import blocks_for, function, packed
from softmargin.cuda.rows import GpuMatrix, GpuRows, Side, uploaded

KERNELS = ("rbf", "poly", "sigmoid")
MAX_WORKSPACE = 2**29  # bytes for one tile and its rows. More gains no speed.
MAX_SOURCES = 2048  # of a tile
MIN_DENSITY = 1 / 16  # of CSR rows that are multiplied as dense ones


def too_little_memory() -> MemoryError:
    return MemoryError(
        f"One tile of kernel values needs more of the GPU's memory than it may have, with "
        f'{free_memory() / 1e6:,.0f} MB free. Free some, use fewer features, or use `device="cpu"`.'
    )


def free_memory() -> int:
    pool = cupy.get_default_memory_pool()
    free: int = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


class KernelTiles:
    """Up to `streams` threads may use it at once. Once `abandoned` is set, they stop."""

    def __init__(
        self,
        kernel: Kernel,
        x: tuple[Matrix, Floats],
        z: tuple[Matrix, Floats],
        origin: Floats,
        streams: int,
        abandoned: Event,
    ) -> None:
        kind = KERNELS.index(kernel.name)
        self._kernel = packed("qddq", kind, kernel.gamma, kernel.coef0, kernel.degree)
        self._abandoned = abandoned
        rows, self._columns = x[0].shape
        self._origin = uploaded(origin) if origin.any() else None
        self._is_dense = bool(origin.any()) or x[0].entries >= MIN_DENSITY * rows * self._columns
        self._z = GpuRows(*z, free_memory() // 2)
        self._x = self._z if x[0] is z[0] else GpuRows(*x, free_memory() // 2)
        self._workspace = min(free_memory() // (2 * streams), MAX_WORKSPACE)
        cupy.cuda.get_current_stream().synchronize()  # Other streams will read the rows.

    def block(self, rows: Integers, dtype: np.dtype[Any]) -> NDArray[np.floating]:
        """All values between these rows."""
        block = cupy.empty((len(rows), len(rows)), dtype)
        source_parts, target_parts = self._parts(len(rows), len(rows), dtype, outputs=0)
        for columns in target_parts:
            targets = self._x.side(rows[columns])
            for part, sources, dots in self._dots(targets, rows, source_parts, dtype):
                out = (block[part, columns], len(rows))
                function("kernel_values", dtype)(
                    (blocks_for(targets.size, 256), sources.size),
                    (256,),
                    (self._kernel, dots, sources.struct, targets.struct, *out),
                )
        values: NDArray[np.floating] = block.get(out=cupyx.empty_pinned(block.shape, dtype))
        return values

    def products(
        self, target_rows: Integers, source_rows: Integers, factors: Matrix, dtype: np.dtype[Any]
    ) -> Floats:
        """Σ_s k(x_t, z_s) factors[s, m], as targets × outputs."""
        outputs = factors.shape[1]
        products = np.empty((len(target_rows), outputs))
        source_parts, target_parts = self._parts(len(source_rows), len(target_rows), dtype, outputs)
        by_output = {
            part.start: base.transposed(factors.rows(part.start, part.stop), Supervision())
            for part in source_parts
        }
        for rows in target_parts:
            targets = self._x.side(target_rows[rows])
            sums = cupy.zeros((targets.size, outputs))
            for part, sources, dots in self._dots(targets, source_rows, source_parts, dtype):
                own = GpuMatrix(by_output[part.start])
                function("add_products", dtype, own.dtype)(
                    (blocks_for(targets.size, 32), min(outputs, 1024)),
                    (32, 8),
                    (self._kernel, dots, sources.struct, targets.struct, own.struct, outputs, sums),
                    shared_mem=32 * 8 * sums.itemsize,
                )
            sums.get(out=products[rows])
        return products

    def _dots(
        self, targets: Side, source_rows: Integers, parts: list[slice], dtype: np.dtype[Any]
    ) -> Iterator[tuple[slice, Side, Any]]:
        """Each part of the sources, with its dot products as sources × targets."""
        room = cupy.empty((len(source_rows[parts[0]]), targets.size), dtype)
        expanded = targets.expanded(self._origin, dtype) if self._is_dense else None
        for part in parts:
            if self._abandoned.is_set():
                raise CancelledError
            sources = self._z.side(source_rows[part])
            dots = room[: sources.size]
            if expanded is not None:
                cupy.dot(sources.expanded(self._origin, dtype), expanded.T, out=dots)
            else:
                panel = sources.expanded(None, dtype, order="F")
                function("sparse_dots", dtype, targets.matrix.dtype)(
                    (targets.size,),
                    (256,),
                    (targets.matrix.struct, targets.rows, panel, sources.size, dots),
                )
                del panel  # before the next is made
            yield part, sources, dots

    def _parts(
        self, sources: int, targets: int, dtype: np.dtype[Any], outputs: int
    ) -> tuple[list[slice], list[slice]]:
        """Cut both sides so that a tile fits the workspace, half of which is the sources'."""
        dense_row = self._columns * dtype.itemsize
        per_source = dense_row + 2 * self._z.bytes_per_row
        height = min(sources, MAX_SOURCES, self._workspace // 2 // per_source)
        per_target = height * dtype.itemsize + 8 * outputs + self._x.bytes_per_row
        width = self._workspace // 2 // (per_target + self._is_dense * dense_row)
        if min(height, width) < 1:
            raise too_little_memory()
        return _cut(sources, height), _cut(targets, width)


def _cut(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
