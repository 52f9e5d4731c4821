"""Linear classifiers on a matrix that stays on disk.

A pass reads the matrix once, in blocks that are each a stratified sample of it, so that a sorted
file trains as a shuffled one does. Each block gets one dual sweep, and gives the rows that are
nearest to the margin to a cache, which is swept many times after the pass (Chang and Roth, 2011).

The gap takes no pass of its own. A pass tallies the loss of the weights that it started from
against the duals that it leaves, and those weights are the result if the gap is small.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats, Longs, Matrix, Outcomes, Stop, Supervision
from softmargin.models.disk import StoredRows
from softmargin.models.machines import LinearMachines
from softmargin.training.blocks import Block, Iterate, Reals, Tally, choose_rho, column_dots
from softmargin.training.convergence import Convergence
from softmargin.training.data import TrainingRows
from softmargin.training.linear import LinearFit, LinearSettings, single_precision_suffices
from softmargin.training.multiclass import NEVER, Strategy
from softmargin.training.supervision import Supervisor

USABLE = 0.75  # of the memory; the rest is for the interpreter and the caller
MACHINES_SHARE = 0.7  # at most, of what blocks and the cache could also use
ROW_BYTES = 48  # a row's offset, label, weights and cost
VISIT_BYTES = 128  # what a row takes besides its entries and duals, in a block or the cache
PIECES = 256  # in a block
BLOCK_BYTES = 1 << 27  # unless the weights, which each step copies, call for more
MOST_SLACK = 0.1  # of a row in the cache
# The cache gets as much work as so many passes, in rounds between which the anchors move.
CACHE_WORK, CACHE_ROUNDS, MOST_SWEEPS = 1.5, 4, 25
OVERSHOOT = 0.75  # a curvature scale below 1 over-relaxes, which saves a pass or so


def check_settings(settings: LinearSettings, classes: int) -> None:
    faults = {
        "penalty='l1'": settings.penalty == "l1",
        "C=inf": math.isinf(settings.C),
        f"multi_class={settings.multi_class!r}": settings.multi_class != "ovr" and classes > 2,
    }
    for setting, is_set in faults.items():
        if is_set:
            raise ValueError(
                f"{setting} needs the matrix in memory. A matrix on disk trains two-class and "
                "one-against-all machines, with penalty='l2' and a finite C."
            )


def outline_of(x: StoredRows, sample_weights: Floats) -> TrainingRows:
    """Unlabelled training rows with the shape and the survey of x, and none of its entries."""
    labels = np.zeros(x.shape[0], np.int32)
    return TrainingRows(Matrix(x.shape, np.zeros(0, x.dtype)), x.survey, sample_weights, labels)


def fit_stored(
    x: StoredRows,
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    previous: LinearFit | None = None,
) -> LinearFit:
    """As `fit_linear` does. `data` is the labelled outline of x."""
    check_settings(settings, len(data.classes))
    strategy = Strategy.of(settings.multi_class, data)
    if settings.multi_class == "crammer_singer":
        settings = replace(settings, loss="hinge")
    costs = data.costs(settings.C * strategy.cost_factor)
    dtype = np.float32 if single_precision_suffices(data, costs, settings.tol) else np.float64
    positives = strategy.contests[:, 0]
    count = len(positives)
    positive_classes = (
        data.label_sets.array()
        if data.label_sets
        else sparse.csr_array(
            (np.ones(count), (range(count), positives)), (count, strategy.classes)
        )
    )
    budget = Budget.of(x, count, np.dtype(dtype).itemsize)
    results = Results(x.shape, count, dtype)
    shapes = previous and (previous.duals.shape[1], previous.machines.features)
    if previous and (previous.strategy, shapes) != (strategy, x.shape):
        previous = None

    needed = np.flatnonzero(data.has_rows[positives])  # The others have no positive row.
    groups = np.array_split(needed, math.ceil(len(needed) / budget.machines))
    problem = Problem(x, data, costs, positive_classes, settings, budget)
    with supervisor.watching("Training from disk") as supervision:
        report = supervision.on_progress or (lambda done: None)
        for at, group in enumerate(groups):
            descent = Descent(problem, group, results, Supervision(supervisor.threads))
            if previous:
                descent.resume(previous)
            for done in descent.run(supervisor.share(1 / (len(groups) - at))):
                report((at + done) / len(groups))
            del descent

    machines = LinearMachines(
        Matrix.of(results.weights), strategy.finish_intercepts(results.intercepts, data)
    )
    convergence = Convergence(results.outcomes, "relative duality gap", settings.tol)
    duals = Matrix.of(sparse.vstack(results.duals, "csr"))
    return LinearFit(machines, strategy, duals, convergence, used_newton=False)


class Budget(NamedTuple):
    """How the memory is shared out."""

    machines: int  # that train together
    blocks: int
    cache_bytes: int

    @classmethod
    def of(cls, x: StoredRows, machines: int, itemsize: int) -> "Budget":
        rows, features = x.shape
        fixed = ROW_BYTES * rows + features * machines * itemsize
        # Duals, and their sparse form; the weights, those being tallied, and the core's own.
        each = (3 * rows + 4 * features) * itemsize
        spare = USABLE * x.memory - fixed
        together = min(machines, int(MACHINES_SHARE * spare // each))
        if together < 1:
            excess = (fixed + each / MACHINES_SHARE) / (USABLE * x.memory)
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


@dataclass(frozen=True, eq=False)
class Problem:
    x: StoredRows
    data: TrainingRows
    costs: Floats
    positive_classes: Any  # machines × classes, sparse
    settings: LinearSettings
    budget: Budget


class Results:
    """Of all the machines. One that is never trained stays zero."""

    def __init__(self, shape: tuple[int, int], machines: int, dtype: type) -> None:
        self.weights: Reals = np.zeros((shape[1], machines), dtype)
        self.intercepts = np.zeros(machines)
        self.duals: list[Any] = [sparse.csr_array((1, shape[0]), dtype=dtype)] * machines
        self.outcomes = Outcomes(np.zeros(machines), *np.zeros((2, machines), np.int64))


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

    def offer(self, rows: Longs, x: Matrix, slack: Reals, share: float) -> None:
        """Take the rows with the least slack, until this share of the cache is full."""
        assert x.offsets is not None
        near = np.flatnonzero(slack < MOST_SLACK)
        near = near[np.argsort(slack[near], kind="stable")]
        sizes = (np.diff(x.offsets)[near] * self._entry_bytes + self._row_bytes).cumsum()
        count = sizes.searchsorted(share * self._size - self._used, "right")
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


class Descent:
    """Trains a group of machines, and hands each to the results when it is done."""

    def __init__(
        self, problem: Problem, machines: Longs, results: Results, supervision: Supervision
    ) -> None:
        self._problem, self._machines = problem, machines
        self._results, self._supervision = results, supervision
        settings, (rows, features) = problem.settings, problem.x.shape
        self._random = np.random.default_rng(settings.seed)
        self._rho = choose_rho(settings, problem.data.mean_squared_norm, problem.costs.sum())
        self._cuts = problem.x.cuts(problem.budget.blocks * PIECES)
        self._weights = np.zeros((features, len(machines)), results.weights.dtype)
        self._duals = np.zeros((rows, len(machines)), results.weights.dtype)
        self._intercepts, self._imbalance = np.zeros((2, len(machines)))
        self._passes = 0

    def resume(self, previous: LinearFit) -> None:
        """Start from the nearest feasible duals. Their weights take a pass."""
        problem, settings = self._problem, self._problem.settings
        is_hinge = settings.loss == "hinge"
        caps = problem.costs if is_hinge else np.where(problem.costs > 0, np.inf, 0)
        for at, machine in enumerate(self._machines):
            signs = (2 * problem.positive_classes[[machine]].toarray()[0] - 1)[problem.data.labels]
            duals = previous.duals.array()[[machine]].toarray()[0]
            self._duals[:, at] = signs * np.clip(signs * duals, 0, caps)
        for rows, x in self._blocks():
            self._weights += x.array().T @ self._duals[rows]
        self._imbalance = self._duals.sum(axis=0, dtype=np.float64)
        self._intercepts = self._rho * self._imbalance
        if settings.intercept == "free":
            intercepts = previous.machines.intercepts[self._machines]
            self._intercepts = np.where(intercepts == NEVER, 0, intercepts)
        self._passes = 1

    def run(self, supervisor: Supervisor) -> Iterator[float]:
        """Yields the share of the work that is done, after each pass."""
        settings = self._problem.settings
        while len(self._machines):
            weights, intercepts = self._weights.copy(), self._intercepts.copy()
            gaps, cache = self._pass(weights, intercepts, supervisor)
            stops = np.where(gaps <= settings.tol, Stop.CONVERGED, -1)
            if supervisor.is_out_of_time or self._passes >= settings.max_iter:
                stop = Stop.OUT_OF_TIME if supervisor.is_out_of_time else Stop.OUT_OF_ITERATIONS
                stops[stops < 0] = stop
                is_unknown = gaps >= 1  # With no gap to show, the latest weights are the best bet.
                weights[:, is_unknown] = self._weights[:, is_unknown]
                intercepts[is_unknown] = self._intercepts[is_unknown]
            self._retire(weights, intercepts, gaps, stops)
            del weights
            if len(self._machines):
                self._sweep_cache(*cache.content())
                yield math.log(gaps.max()) / math.log(settings.tol)
            del cache

    def _pass(
        self, weights: Reals, intercepts: Floats, supervisor: Supervisor
    ) -> tuple[Floats, Cache]:
        """Sweep every row. Return the gaps of these weights, and the rows to sweep further."""
        settings, budget = self._problem.settings, self._problem.budget
        cache = Cache(self._problem.x, budget.cache_bytes, VISIT_BYTES + 3 * self._duals[0].nbytes)
        is_first, gaps = self._passes == 0, np.ones(len(self._machines))
        if is_first:  # Zero weights would say nothing of which rows matter.
            weights, intercepts = self._weights, self._intercepts
        tallies: list[Tally] = []
        self._passes += 1
        for count, (rows, matrix) in enumerate(self._blocks(), 1):
            block, duals = self._block(rows, matrix), self._duals[rows]
            self._step(block, duals, 1, 1 if is_first else OVERSHOOT)
            self._duals[rows] = duals
            tally, slack = block.tally(Iterate(weights, intercepts, duals), self._supervision)
            tallies.append(tally)
            cache.offer(rows, matrix, slack, count / budget.blocks)
            if supervisor.is_out_of_time:
                return gaps, cache
        if not is_first:
            change = self._weights - weights
            residual = column_dots(change, change)
            if settings.intercept == "penalised":
                residual += (self._intercepts - intercepts) ** 2 / self._rho
            gaps = reduce(add, tallies).gaps(weights, intercepts, settings, np.sqrt(residual))
        return gaps, cache

    def _blocks(self) -> Iterator[tuple[Longs, Matrix]]:
        """Each has one piece from every stretch of the matrix, and is read during the last."""
        pieces = np.arange(len(self._cuts) - 1).reshape(PIECES, -1)
        with ThreadPoolExecutor(1) as reader:
            pending = None
            for own in self._random.permuted(pieces, axis=1).T:
                ready = pending and pending.result()
                pending = reader.submit(self._problem.x.read, self._cuts[own], self._cuts[own + 1])
                if ready:
                    yield ready
            assert pending
            yield pending.result()

    def _block(self, rows: Longs, x: Matrix) -> Block:
        problem = self._problem
        positive_classes = Matrix.of(problem.positive_classes[self._machines])
        is_squared = problem.settings.loss == "squared_hinge"
        return Block(
            x, problem.data.labels[rows], problem.costs[rows], positive_classes, is_squared
        )

    def _step(self, block: Block, duals: Reals, sweeps: int, scale: float = 1) -> None:
        iterate = Iterate(self._weights, self._intercepts, duals)
        seed = int(self._random.integers(2**63))
        self._imbalance += block.step(
            iterate,
            self._supervision,
            rho=self._rho,
            seed=seed,
            passes=sweeps,
            curvature_scale=scale,
        )

    def _sweep_cache(self, rows: Longs, x: Matrix) -> None:
        block, duals = self._block(rows, x), self._duals[rows]
        assert x.offsets is not None
        sweeps = math.ceil(CACHE_WORK * self._problem.x.nnz / (x.offsets[-1] + 1) / CACHE_ROUNDS)
        for _ in range(CACHE_ROUNDS):
            if self._problem.settings.intercept == "free":
                self._intercepts += self._rho * self._imbalance
            self._step(block, duals, min(sweeps, MOST_SWEEPS))
        self._duals[rows] = duals

    def _retire(self, weights: Reals, intercepts: Floats, gaps: Floats, stops: Longs) -> None:
        """Hand over the machines that have a reason to stop."""
        results = self._results
        for at in np.flatnonzero(stops >= 0):
            machine = self._machines[at]
            results.weights[:, machine], results.intercepts[machine] = (
                weights[:, at],
                intercepts[at],
            )
            results.duals[machine] = sparse.csr_array(self._duals[None, :, at])
            outcome = (gaps[at], self._passes, stops[at])
            for column, value in zip(results.outcomes, outcome, strict=True):
                column[machine] = value
        if not (goes_on := stops < 0).all():
            self._machines, self._weights, self._intercepts, self._duals, self._imbalance = (
                state.compress(goes_on, axis=-1)
                for state in (
                    self._machines,
                    self._weights,
                    self._intercepts,
                    self._duals,
                    self._imbalance,
                )
            )
