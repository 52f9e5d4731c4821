"""Sets of trained machines. Each gives a row one score for each of its outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from softmargin._core import kernel as core
from softmargin._core import linear
from softmargin._core.arguments import Floats, Kernel, Longs, Matrix, Supervision
from softmargin.data.matrices import by_rows
from softmargin.system.resources import check_width

LARGEST_DENSE_COEFFICIENTS = 10**9  # bytes
FEW_ROWS = 24


@dataclass(frozen=True, eq=False)
class LinearMachines:
    """They check the entries of x as they score it."""

    weights: Matrix  # features × outputs
    intercepts: Floats

    @property
    def features(self) -> int:
        return self.weights.shape[0]

    def scores(self, x: Matrix, threads: int) -> Floats:
        return linear.scores(*self._product(x, threads))

    def winners(self, x: Matrix, threads: int) -> Longs:
        """Each row's highest output, or whether a lone output is positive."""
        return linear.winners(*self._product(x, threads))

    def _product(self, x: Matrix, threads: int) -> tuple[Matrix, bool, Matrix, Floats, Supervision]:
        is_transposed = x.lies_by_columns and not self.weights.is_sparse
        stored = x.transposed() if is_transposed else by_rows(x, threads)
        return stored, is_transposed, self.weights, self.intercepts, Supervision(threads)

    def coefficients(self) -> Any:
        """The weights as outputs × features, sparse if dense ones would be too large."""
        features, outputs = self.weights.shape
        transposed = self.weights.array().T
        if 8 * features * outputs > LARGEST_DENSE_COEFFICIENTS:
            return sparse.csr_array(transposed).astype(np.float64)
        return (transposed.toarray() if self.weights.is_sparse else transposed).astype(np.float64)

    def pruned(self, least_weight: float) -> LinearMachines:
        """Without the smaller weights, as a sparse matrix."""
        shape, values, indices, offsets, _ = self.weights
        values = values.ravel()
        kept = np.flatnonzero((values >= least_weight) | (values <= -least_weight))
        columns = (kept % shape[1]).astype(np.int32) if indices is None else indices[kept]
        offsets = shape[1] * np.arange(shape[0] + 1) if offsets is None else offsets
        weights = Matrix(shape, values[kept], columns, kept.searchsorted(offsets))
        return LinearMachines(weights, self.intercepts)

    def compact(self) -> LinearMachines:
        """With sparse weights, if those are clearly smaller."""
        values = self.weights.values
        sizes = int(np.count_nonzero(values)), *self.weights.shape, values.itemsize
        if self.weights.is_sparse or not linear.keeps_weights_sparse(*sizes):
            return self
        return self.pruned(float(np.finfo(values.dtype).smallest_subnormal))

    def squared_norms(self) -> Floats:
        values, indices = self.weights.values, self.weights.indices
        if indices is None:
            return np.asarray(np.einsum("jk,jk->k", values, values, dtype=np.float64))
        squares = np.square(values, dtype=np.float64)
        return np.asarray(np.bincount(indices, squares, self.weights.shape[1]), np.float64)


@dataclass(frozen=True, eq=False)
class KernelMachines:
    kernel: Kernel
    support_vectors: Matrix
    duals: Matrix  # support vectors × outputs, signed
    intercepts: Floats
    tol: float  # scores may be computed in single precision if their error is within it

    @property
    def features(self) -> int:
        return self.support_vectors.shape[1]

    def scores(self, x: Matrix, threads: int) -> Floats:
        check_width("The model", self.features, 4)
        if x.shape[0] <= FEW_ROWS and self.duals.shape[0] > 0:
            scores = self._row_scorer.scores(x, Supervision(threads))
        else:
            scores = core.scores(x, *self._model, Supervision(threads))
        if not np.isfinite(scores).all():
            raise ValueError(
                "The kernel overflows on X, whose values are too large for this model."
            )
        return scores

    @property
    def _model(self) -> tuple[Kernel, Matrix, Matrix, Floats, float]:
        return self.kernel, self.support_vectors, self.duals, self.intercepts, self.tol

    @cached_property
    def _row_scorer(self) -> core.RowScorer:
        return core.RowScorer(*self._model, Supervision())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy makes its own row scorer."""
        return KernelMachines, self._model
