"""Fits that differ only in C, each building on the last."""

from dataclasses import replace
from threading import Lock

import numpy as np
from scipy import sparse

from softmargin._core import kernel as core
from softmargin._core.arguments import Kernel, Matrix
from softmargin.training.data import TrainingRows
from softmargin.training.kernel import KernelFit, KernelSettings, cache_bytes, fit_kernel, kernel_of
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.multiclass import Strategy
from softmargin.training.supervision import Supervisor

DUAL_GROWTH = 1.3  # Found best on text, for a C that doubles.
WIDE_ROW = 128  # Below this many entries, computing a kernel value is faster than looking it up.
FITS_PER_TABLE = 3  # A table costs about this many fits in which every row is a support vector.
MAX_AT_BOUND = 0.25  # With more duals than this at their bound, SMO is faster from zero.


class LinearPath:
    """Give it C in rising order. A fit that did not converge is not built on."""

    def __init__(self, data: TrainingRows) -> None:
        self._data = data
        self._last: tuple[LinearFit, float] | None = None  # and its C

    def fit(self, settings: LinearSettings, supervisor: Supervisor) -> LinearFit:
        fit = fit_linear(self._data, settings, supervisor, self._start_for(settings.C))
        self._last = (fit, settings.C) if fit.convergence.converged else None
        return fit

    def _start_for(self, C: float) -> LinearFit | None:
        if self._last is None:
            return None
        # The duals grow in step with a small C, and hardly at all with a large one.
        fit, last_C = self._last
        growth = DUAL_GROWTH if C / last_C >= 2 else 1
        return replace(fit, duals=fit.duals._replace(values=growth * fit.duals.values))

    def peak_bytes(self, settings: LinearSettings) -> float:
        """The working copy of X, and the weights and duals of two fits."""
        outputs = len(Strategy(settings.multi_class, len(self._data.classes)).subproblems)
        return self._data.x.nbytes + 16 * outputs * sum(self._data.x.shape)


class KernelTable:
    """A kernel's values on all pairs of rows, for the paths of all folds.

    It keeps the two latest kernels, since one's last folds run beside the next one's first.
    """

    def __init__(self, x: Matrix, folds: int, threads: int) -> None:
        self.folds = folds
        self._x, self._threads = x, threads
        self._lock = Lock()
        self._latest: dict[Kernel, Matrix | None] = {}

    def values(self, kernel: Kernel, supervisor: Supervisor) -> Matrix | None:
        """None if they overflow, which may be the fault of rows that a fold leaves out."""
        with self._lock:
            if kernel not in self._latest:
                self._latest = dict(list(self._latest.items())[-1:])
                self._latest[kernel] = self._compute(kernel, supervisor)
            return self._latest[kernel]

    def _compute(self, kernel: Kernel, supervisor: Supervisor) -> Matrix | None:
        rows = self._x.shape[0]
        one_each = Matrix.of(sparse.eye_array(rows, format="csr"))
        # The other threads' paths are waiting for the table, so it may use their cores.
        with replace(supervisor, threads=self._threads).watching("Kernel values") as supervision:
            values = core.scores(self._x, kernel, self._x, one_each, np.zeros(rows), 0, supervision)
        return Matrix.of(values) if np.isfinite(values.sum()) else None


class KernelPath:
    """Give it `length` values of C in rising order.

    Whether it reads the table follows from its own fits, never from what other paths have put
    there, so that the order in which threads work cannot change a result.
    """

    def __init__(self, data: TrainingRows, length: int, table: KernelTable) -> None:
        self._data, self._fits_left, self._table = data, length, table
        self._start: Matrix | None = None
        self._values: Matrix | None = None
        self._wants_table = False

    def fit(self, settings: KernelSettings, supervisor: Supervisor) -> KernelFit:
        if self._wants_table and self._values is None:
            self._values = self._table.values(kernel_of(settings, self._data), supervisor)
        self._fits_left -= 1
        fit = fit_kernel(self._data, settings, supervisor, self._start, self._values)
        self._start = self._start_from(fit, settings)
        self._wants_table = self._table_pays(fit, settings)
        return fit

    def peak_bytes(self, settings: KernelSettings) -> float:
        """The support vectors, the table, and the solver's cache."""
        return self._data.x.nbytes + min(self._table_bytes, cache_bytes(settings))

    @property
    def _table_bytes(self) -> int:
        return 8 * self._data.x.shape[0] ** 2

    def _table_pays(self, fit: KernelFit, settings: KernelSettings) -> bool:
        x = self._data.x
        row_size = 2 * self._data.survey.nonzeros / x.shape[0] if x.is_sparse else x.shape[1]
        # Each fold has its own gamma="scale".
        fits = self._fits_left * (1 if settings.gamma == "scale" else self._table.folds)
        # A fit computes the values between its own rows and its support vectors.
        fraction = len(fit.support) * np.count_nonzero(self._data.weights) / x.shape[0] ** 2
        return bool(
            settings.kernel != "linear"
            and row_size >= WIDE_ROW
            and self._table_bytes <= cache_bytes(settings)
            and fits * fraction >= FITS_PER_TABLE
        )

    def _start_from(self, fit: KernelFit, settings: KernelSettings) -> Matrix | None:
        duals = fit.duals.array().tocoo()
        rows = fit.support[duals.row]
        bounds = self._data.costs(settings.C * fit.strategy.cost_factor)[rows]
        at_bound = np.count_nonzero(np.abs(duals.data) >= 0.999 * bounds)
        if not fit.convergence.converged or at_bound > MAX_AT_BOUND * duals.nnz:
            return None
        shape = (duals.shape[1], self._data.x.shape[0])
        return Matrix.of(sparse.csr_array((duals.data, (duals.col, rows)), shape))
