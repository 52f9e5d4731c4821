"""The plain values that cross between Python and the compiled core."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]
Longs = NDArray[np.int64]
# Each row's class, the number of classes, each row's target if any, and each row's cost.
Labels = tuple[Integers, int, Floats | None, Floats]


class Matrix(NamedTuple):
    """A dense or CSR matrix as the core reads it.

    Every array is C-contiguous and aligned, unless it `lies_by_columns`.
    """

    shape: tuple[int, int]
    values: NDArray[np.floating]
    indices: NDArray[np.signedinteger] | None = None
    offsets: NDArray[np.int64] | None = None
    tail: NDArray[np.float32] | None = None  # the last columns of a sparse one, as a dense block

    @classmethod
    def of(cls, array: Any) -> Matrix:
        """View an array or a sound sparse matrix, copying only what the core cannot read."""
        if not sparse.issparse(array):
            return cls(array.shape, _readable(array, np.float32, np.float64))
        csr: Any = array
        csr = csr.tocsr()
        return cls(
            csr.shape,
            _readable(csr.data, np.float32, np.float64),
            _readable(csr.indices, np.int32, np.int64),
            _readable(csr.indptr, np.int64),
        )

    @property
    def is_sparse(self) -> bool:
        return self.offsets is not None

    @property
    def lies_by_columns(self) -> bool:
        """As a data frame's values do. The core can then read only the `transposed` matrix."""
        return not self.values.flags.c_contiguous

    @property
    def nbytes(self) -> int:
        return sum(
            part.nbytes for part in (self.values, self.indices, self.tail) if part is not None
        )

    @property
    def head(self) -> Matrix:
        """Without its tail."""
        width = self.shape[1] - (0 if self.tail is None else self.tail.shape[1])
        return self._replace(shape=(self.shape[0], width), tail=None)

    def beside(self, tail: NDArray[np.floating]) -> Matrix:
        """A sparse matrix, with these further columns."""
        shape = self.shape[0], self.shape[1] + tail.shape[1]
        return self._replace(shape=shape, tail=_readable(tail, np.float32))

    def take(self, rows: NDArray[np.integer] | slice) -> Matrix:
        head = Matrix.of(self.head.array()[rows])
        return head if self.tail is None else head.beside(self.tail[rows])

    def rows(self, start: int, stop: int) -> Matrix:
        """A view of some consecutive rows, for the core's use."""
        shape = (min(stop, self.shape[0]) - start, self.shape[1])
        if self.offsets is None:
            return Matrix(shape, self.values[start:stop])
        tail = None if self.tail is None else self.tail[start:stop]
        return Matrix(shape, self.values, self.indices, self.offsets[start : stop + 1], tail)

    def transposed(self) -> Matrix:
        return Matrix.of(self.array().T)

    def row_sizes(self) -> Longs:
        """Of a sparse matrix."""
        assert self.offsets is not None
        return self.offsets[1:] - self.offsets[:-1]

    def array(self, csr: Any = sparse.csr_array) -> Any:
        """The same values as a NumPy or SciPy array."""
        if self.offsets is None or self.indices is None:
            return self.values
        if self.tail is not None:
            return csr(sparse.hstack([self.head.array(), sparse.csr_array(self.tail)], "csr"))
        # SciPy would widen, and so copy, the indices to match the offsets.
        fits = self.offsets[-1] <= np.iinfo(self.indices.dtype).max
        offsets = self.offsets.astype(self.indices.dtype) if fits else self.offsets
        return csr((self.values, self.indices, offsets), shape=self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, tuple(self)


def _arrived(shape: tuple[int, int], *arrays: Any) -> Matrix:
    """Unpickled arrays may be views of a message, at any address."""
    aligned: list[Any] = [
        array if array is None else _readable(array, array.dtype) for array in arrays
    ]
    return Matrix(shape, *aligned)


def _readable(array: NDArray[Any], *dtypes: type) -> NDArray[Any]:
    array = np.asarray(array, array.dtype if array.dtype in dtypes else dtypes[-1], order="C")
    return array if array.flags.aligned else array.copy()


class Supervision(NamedTuple):
    """The limits on a native call, and who hears of its progress."""

    threads: int = 1
    seconds: float = math.inf
    on_progress: Callable[[float], None] | None = None
    share: int = 0  # see csrc/base/monitor.hpp
    shares: int = 1


class Plan(NamedTuple):
    """See csrc/linear/plan.hpp."""

    single_precision: bool
    layout: str
    solver: str
    lanes: int
    memory: float
    parts: int
    momentum: bool
    sampling: bool
    sparse_weights: bool


class Survey(NamedTuple):
    """See csrc/base/survey.hpp."""

    bad_index_row: int
    bad_value_row: int
    has_duplicates: bool
    nonzeros: int
    largest_squared_norm: float
    total_squared_norm: float
    total_root_length: float


class Kernel(NamedTuple):
    """See csrc/kernel/kernel.hpp."""

    name: str
    gamma: float
    coef0: float
    degree: int


class ParsedRows(NamedTuple):
    """See csrc/io/svmlight_parser.hpp."""

    lines: Longs
    label_counts: Longs
    sizes: Longs
    query_ids: Longs
    labels: Floats
    columns: Integers
    values: NDArray[np.floating]
    width: int
    lines_read: int


class BadLine(NamedTuple):
    """A line that a parser refused."""

    line: int
    fault: str  # with "{}" for the culprit
    culprit: bytes


class Analysis(NamedTuple):
    """How a document becomes terms. See csrc/text/analyzer.hpp."""

    units: str = "tokens"
    ngram_range: tuple[int, int] = (1, 1)
    lowercase: bool = False
    strip_accents: str | None = None
    compose: bool = False


class Hashing(NamedTuple):
    columns: int
    has_signs: bool


class Weighting(NamedTuple):
    """See csrc/text/weighting.hpp."""

    frequency: str = "count"
    factors: NDArray[np.floating] | None = None
    norm: str | None = None
    length: float = 1.0


class Stop(IntEnum):
    """Why a solver stopped. See csrc/base/monitor.hpp."""

    CONVERGED = 0
    OUT_OF_TIME = 1
    OUT_OF_ITERATIONS = 2
    STALLED = 3
    INSEPARABLE = 4
    NO_SEPARATOR = 5
    NO_MARGIN = 6


class Outcomes(NamedTuple):
    """How each machine's solver ended."""

    errors: Floats  # in the terms of tol
    iterations: NDArray[np.int64]
    stops: NDArray[np.int64]
