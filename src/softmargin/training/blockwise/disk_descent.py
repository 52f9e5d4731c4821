"""Dual coordinate descent on a matrix that stays on disk.

A pass reads the matrix once, in blocks that are each a stratified sample of it, so that a sorted
file trains as a shuffled one does. Each block gets one dual sweep, and gives the rows that are
nearest to the margin to a cache, which is swept many times after the pass (Chang and Roth, 2011).

The gap takes no pass of its own. A pass sums the loss of the weights that it started from
against the duals that it leaves, and those weights are the result if the gap is small.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from softmargin._core.arguments import Floats, Longs, Matrix, Stop, Supervision
from softmargin.data.stored_rows import StoredRows
from softmargin.system.threads import Pool
from softmargin.training.blockwise.blocks import (
    Gaps,
    GapSums,
    Iterate,
    Reals,
    RowBlock,
    choose_rho,
    column_dots,
)
from softmargin.training.blockwise.disk_memory import VISIT_BYTES, Budget, Cache
from softmargin.training.blockwise.disk_results import DiskResults
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.multiclass import NEVER
from softmargin.training.supervision import Supervisor

PIECES = 256  # in a block
# The cache gets as much work as so many passes, in rounds between which the multipliers move.
CACHE_WORK, CACHE_ROUNDS, MAX_SWEEPS = 1.5, 4, 25
OVERSHOOT = 0.75  # a curvature scale below 1 over-relaxes, which saves a pass or so


@dataclass(frozen=True, eq=False)
class DiskProblem:
    x: StoredRows
    data: TrainingRows
    costs: Floats
    positive_classes: Any  # machines × classes, sparse
    settings: LinearSettings
    budget: Budget


class DiskDescent:
    """Trains a group of machines, and hands each to the results when it is done."""

    def __init__(
        self, problem: DiskProblem, machines: Longs, results: DiskResults, supervision: Supervision
    ) -> None:
        self._problem, self._machines = problem, machines
        self._results, self._supervision = results, supervision
        settings, (rows, features) = problem.settings, problem.x.shape
        self._random = np.random.default_rng(settings.seed)
        self._rho = choose_rho(settings, problem.data.survey, problem.costs)
        self._cuts = problem.x.cuts(problem.budget.blocks * PIECES)
        self._weights = np.zeros((features, len(machines)), results.dtype)
        self._duals = np.zeros((rows, len(machines)), results.dtype)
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
        """Yields the fraction of the work that is done, after each pass."""
        settings = self._problem.settings
        while len(self._machines):
            weights, intercepts = self._weights.copy(), self._intercepts.copy()
            (gaps, is_blurred), cache = self._pass(weights, intercepts, supervisor)
            stops = np.where(gaps <= settings.tol, Stop.CONVERGED, -1)
            stops[is_blurred] = Stop.STALLED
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
    ) -> tuple[Gaps, Cache]:
        """Sweep every row. Return the gaps of these weights, and the rows to sweep further."""
        settings, budget = self._problem.settings, self._problem.budget
        cache = Cache(self._problem.x, budget.cache_bytes, VISIT_BYTES + 3 * self._duals[0].nbytes)
        is_first, machines = self._passes == 0, len(self._machines)
        gaps = Gaps(np.ones(machines), np.zeros(machines, bool))
        if is_first:  # Zero weights would say nothing of which rows matter.
            weights, intercepts = self._weights, self._intercepts
        block_sums: list[GapSums] = []
        self._passes += 1
        for count, (rows, matrix) in enumerate(self._blocks(), 1):
            block, duals = self._block(rows, matrix), self._duals[rows]
            self._step(block, duals, 1, 1 if is_first else OVERSHOOT)
            self._duals[rows] = duals
            sums, slack = block.gap_sums(Iterate(weights, intercepts, duals), self._supervision)
            block_sums.append(sums)
            cache.offer(rows, matrix, slack, count / budget.blocks)
            if supervisor.is_out_of_time:
                return gaps, cache
        if not is_first:
            change = self._weights - weights
            residual = column_dots(change, change)
            if settings.intercept == "penalised":
                residual += (self._intercepts - intercepts) ** 2 / self._rho
            gaps = reduce(add, block_sums).gaps(weights, intercepts, settings, np.sqrt(residual))
        return gaps, cache

    def _blocks(self) -> Iterator[tuple[Longs, Matrix]]:
        """Each has one piece from every stretch of the matrix, and is read during the last."""
        pieces = np.arange(len(self._cuts) - 1).reshape(PIECES, -1)
        with Pool(1) as reader:
            pending = None
            for own in self._random.permuted(pieces, axis=1).T:
                ready = pending and pending.result()
                pending = reader.submit(self._problem.x.read, self._cuts[own], self._cuts[own + 1])
                if ready:
                    yield ready
            assert pending
            yield pending.result()

    def _block(self, rows: Longs, x: Matrix) -> RowBlock:
        problem = self._problem
        positive_classes = Matrix.of(problem.positive_classes[self._machines])
        is_squared = problem.settings.loss == "squared_hinge"
        return RowBlock(
            x, problem.data.labels[rows], problem.costs[rows], positive_classes, is_squared
        )

    def _step(self, block: RowBlock, duals: Reals, sweeps: int, scale: float = 1) -> None:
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
        # Even rows without entries need a sweep, or the multipliers would move unanswered.
        times_smaller = (self._problem.x.nnz + 1) / (x.offsets[-1] + 1)
        sweeps = math.ceil(CACHE_WORK * times_smaller / CACHE_ROUNDS)
        for _ in range(CACHE_ROUNDS):
            if self._problem.settings.intercept == "free":
                self._intercepts += self._rho * self._imbalance
            self._step(block, duals, min(sweeps, MAX_SWEEPS))
        self._duals[rows] = duals

    def _retire(self, weights: Reals, intercepts: Floats, gaps: Floats, stops: Longs) -> None:
        """Hand over the machines that have a reason to stop."""
        results = self._results
        for at in np.flatnonzero(stops >= 0):
            machine = self._machines[at]
            results.put(machine, weights[:, at], self._duals[:, at])
            results.intercepts[machine] = intercepts[at]
            outcome = (gaps[at], self._passes, stops[at])
            for column, value in zip(results.outcomes, outcome, strict=True):
                column[machine] = value
        if not (goes_on := stops < 0).all():
            self._machines = self._machines[goes_on]
            self._intercepts, self._imbalance = self._intercepts[goes_on], self._imbalance[goes_on]
            # Unlike indexing, this keeps the C order that the core needs.
            self._weights = self._weights.compress(goes_on, axis=1)
            self._duals = self._duals.compress(goes_on, axis=1)
