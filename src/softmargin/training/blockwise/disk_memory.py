"""What training from disk holds in memory: machines, blocks of rows, and a cache."""

import math
from typing import NamedTuple

import numpy as np

from softmargin._core.arguments import Longs, Matrix
from softmargin.data.stored_rows import StoredRows
from softmargin.training.blockwise.blocks import Reals

USABLE = 0.75  # of the memory; the rest is for the interpreter and the caller
MACHINES_FRACTION = 0.7  # at most, of what blocks and the cache could also use
RESULTS_FRACTION = 0.2  # of the memory: the most that thinned weights and duals take
ROW_BYTES = 48  # a row's offset, label, weights and cost
VISIT_BYTES = 128  # what a row takes besides its entries and duals, in a block or the cache
BLOCK_BYTES = 1 << 27  # unless the weights, which each step copies, call for more
MAX_SLACK = 0.1  # of a row in the cache


def least_memory(rows: int, features: int) -> float:
    """With which one machine at a time can train, in double precision."""
    return (ROW_BYTES * rows + _machine_bytes(rows, features, 8) / MACHINES_FRACTION) / (
        USABLE - RESULTS_FRACTION
    )


def _machine_bytes(rows: int, features: int, itemsize: int) -> int:
    """Duals, and their sparse form; the weights, those being certified, and the core's own."""
    return (3 * rows + 4 * features) * itemsize


class Budget(NamedTuple):
    """How the memory is divided."""

    machines: int  # that train together
    blocks: int
    cache_bytes: int

    @classmethod
    def of(cls, x: StoredRows, machines: int, itemsize: int, results: float) -> Budget:
        """`results` is the bytes of the finished weights."""
        rows, features = x.shape
        fixed, each = ROW_BYTES * rows + results, _machine_bytes(rows, features, itemsize)
        spare = USABLE * x.memory - fixed
        together = min(machines, int(MACHINES_FRACTION * spare // each))
        if together < 1:
            excess = (fixed + each / MACHINES_FRACTION) / (USABLE * x.memory)
            raise MemoryError(
                f"Even with the matrix on disk, {rows:,} rows, {features:,} features and "
                f"{machines:,} machine(s) need {math.ceil(10 * excess) / 10} times the memory "
                "that is allowed. Allow more, or use fewer features."
            )
        spare -= together * each
        # One block is swept, the next is read, and a part of one is on its way to the cache.
        block = min(spare / 8, max(BLOCK_BYTES, 8 * features * together * itemsize))
        size = x.nbytes + rows * (VISIT_BYTES + 3 * together * itemsize)
        return cls(together, math.ceil(size / block), int(spare - 3 * block))


class Cache:
    """Rows that are worth more sweeps than the disk can give them."""

    def __init__(self, x: StoredRows, size: int, row_bytes: int) -> None:
        self._width, self._size = x.shape[1], size
        self._entry_bytes, self._row_bytes = x.entry_bytes, row_bytes
        entries = min(size // x.entry_bytes, x.nnz)
        self._values, self._indices = np.empty(entries, x.dtype), np.empty(entries, np.int32)
        self._rows: list[Longs] = []
        self._offsets = [np.zeros(1, np.int64)]
        self._used = self._entries = 0

    def offer(self, rows: Longs, x: Matrix, slack: Reals, fraction: float) -> None:
        """Take the rows with the least slack, until this fraction of the cache is full."""
        assert x.offsets is not None
        near = np.flatnonzero(slack < MAX_SLACK)
        near = near[np.argsort(slack[near], kind="stable")]
        sizes = (np.diff(x.offsets)[near] * self._entry_bytes + self._row_bytes).cumsum()
        count = sizes.searchsorted(fraction * self._size - self._used, "right")
        if count == 0:
            return
        chosen = np.sort(near[:count])
        taken = x.array()[chosen]
        part = slice(self._entries, self._entries + taken.nnz)
        self._values[part], self._indices[part] = taken.data, taken.indices
        self._rows.append(rows[chosen])
        self._offsets.append(self._entries + taken.indptr[1:].astype(np.int64))
        self._used, self._entries = self._used + int(sizes[count - 1]), part.stop

    def content(self) -> tuple[Longs, Matrix]:
        rows = np.concatenate([np.zeros(0, np.int64), *self._rows])
        shape = (len(rows), self._width)
        return rows, Matrix(shape, self._values, self._indices, np.concatenate(self._offsets))
