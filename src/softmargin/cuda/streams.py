"""Handing the core's requests to the threads that drive the GPU.

The core's own threads are not Python's, so CuPy would make a cuBLAS handle for their every request.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Event, Lock, get_ident
from typing import Any, TypeVar

import cupy
import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Integers, Kernel, Matrix
from softmargin.cuda.tiles import KernelTiles, too_little_memory

Result = TypeVar("Result")

STREAMS = 4  # One prepares its request while another waits for its result.
MIN_WORK = 2e7  # multiplications, which take one core as long as a request takes
UPLOADING = Lock()  # so that fits side by side do not count on the same free memory


@cache
def _pool(process: int, device: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so gets a pool of its own."""
    return ThreadPoolExecutor(STREAMS, "softmargin-cuda")


@cache
def _stream(thread: int, device: int) -> Any:
    return cupy.cuda.Stream(non_blocking=True)


class Dispatcher:
    """The `Gpu` of one call into the core. Nothing is uploaded before its first request."""

    def __init__(self, kernel: Kernel, x: Matrix, z: Matrix) -> None:
        self.min_work = MIN_WORK
        self._kernel, self._x, self._z = kernel, x, z
        self._device = cupy.cuda.runtime.getDevice()
        self._tiles: KernelTiles | None = None
        self._abandoned = Event()

    def open(self, origin: Floats, x_norms: Floats, z_norms: Floats) -> None:
        self._space = (self._x, x_norms), (self._z, z_norms), origin

    def block(self, rows: Integers, dtype: np.dtype[Any]) -> NDArray[np.floating]:
        return self._run(lambda tiles: tiles.block(rows, dtype))

    def products(
        self, targets: Integers, sources: Integers, factors: Matrix, dtype: np.dtype[Any]
    ) -> Floats:
        return self._run(lambda tiles: tiles.products(targets, sources, factors, dtype))

    def _run(self, request: Callable[[KernelTiles], Result]) -> Result:
        try:
            return _pool(os.getpid(), self._device).submit(self._serve, request).result()
        except BaseException:
            self._abandoned.set()
            raise

    def _serve(self, request: Callable[[KernelTiles], Result]) -> Result:
        with cupy.cuda.Device(self._device), _stream(get_ident(), self._device):
            try:
                with UPLOADING:
                    self._tiles = self._tiles or KernelTiles(
                        self._kernel, *self._space, STREAMS, self._abandoned
                    )
                return request(self._tiles)
            except cupy.cuda.memory.OutOfMemoryError:
                raise too_little_memory() from None
