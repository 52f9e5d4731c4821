"""What a worker computes from its rows, for training/blockwise/quasi_newton.py."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Matrix, Supervision
from softmargin.data.matrices import row_range
from softmargin.models.machines import LinearMachines
from softmargin.training.blockwise.blocks import GapSums, Iterate, RowBlock
from softmargin.training.blockwise.quasi_newton import Moments

ENTRIES_AT_A_TIME = 2**22

Multipliers = dict[int, Floats]  # each row's, by the positive class of the machine; 0 if absent


class ShardedProblem(NamedTuple):
    classes: NDArray[Any]
    class_costs: Floats
    squared: bool


class RoundRequest(NamedTuple):
    """The trial points of several machines."""

    problem: ShardedProblem
    positives: list[int]
    points: Floats  # features + 1 × machines
    sharpness: Floats
    updates_multipliers: list[bool]


@dataclass(frozen=True, eq=False)
class RoundResult:
    """Sums over rows, with a machine on the last axis."""

    negative_gradient: Floats
    smooth_loss: Floats
    curvature: Floats
    gap_sums: GapSums

    def __add__(self, other: RoundResult) -> RoundResult:
        return RoundResult(*(mine + vars(other)[name] for name, mine in vars(self).items()))


@dataclass(frozen=True, eq=False)
class Shard:
    x: Matrix
    classes: NDArray[Any]  # only its own
    labels: Integers
    weights: Floats

    def __sizeof__(self) -> int:
        """Dask weighs this when it thinks of moving the shard, or of spilling it to disk."""
        return self.x.nbytes + self.labels.nbytes + self.weights.nbytes

    def moments(self, problem: ShardedProblem) -> Moments:
        costs = self._labels_and_costs(problem)[1]
        squares = _column_sums(self.x, costs, of_squares=True)
        return Moments(costs.sum(), _column_sums(self.x, costs), squares)

    def updated_multipliers(self, request: RoundRequest, multipliers: Multipliers) -> Multipliers:
        """Those of machines that have finished are dropped."""
        alphas = self._smoothed(request, multipliers)[1]
        kept = {p: multipliers[p] for p in multipliers.keys() & request.positives}
        movers = np.flatnonzero(request.updates_multipliers)
        return kept | {request.positives[k]: alphas[:, k].copy() for k in movers}

    def evaluate(self, request: RoundRequest, multipliers: Multipliers) -> RoundResult:
        problem, points = request.problem, request.points
        signs, alphas, smooth_loss, curvature = self._smoothed(request, multipliers)
        duals = signs * alphas
        sides = sparse.eye_array(len(problem.classes), format="csr")[request.positives]
        block = RowBlock(
            self.x, *self._labels_and_costs(problem), Matrix.of(sides), problem.squared
        )
        gap_sums = block.gap_sums(Iterate(points[:-1], points[-1], duals), Supervision())[0]
        negative_gradient = np.vstack([_column_sums(self.x, duals), gap_sums.imbalance])
        return RoundResult(negative_gradient, smooth_loss, curvature, gap_sums)

    def _smoothed(
        self, request: RoundRequest, multipliers: Multipliers
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's sign and α, and the sums of the smooth loss and of its second derivative."""
        labels, costs = (column[:, None] for column in self._labels_and_costs(request.problem))
        signs = np.where(labels == request.positives, 1.0, -1.0)
        machines = LinearMachines(Matrix.of(request.points[:-1]), request.points[-1].copy())
        shortfalls = 1 - signs * machines.scores(self.x, 1)
        # In units of each row's cost, the squared hinge is the smooth hinge without a cap.
        sharpness, cap = (2, np.inf) if request.problem.squared else (request.sharpness, 1)
        starts = np.zeros_like(signs)
        for k, positive in enumerate(request.positives):
            if positive in multipliers:
                np.divide(
                    multipliers[positive], costs[:, 0], out=starts[:, k], where=costs[:, 0] > 0
                )
        fractions = np.clip(starts + sharpness * shortfalls, 0, cap)
        losses = costs * (fractions * shortfalls - (fractions - starts) ** 2 / (2 * sharpness))
        curvature = sharpness * (costs * ((fractions > 0) & (fractions < cap))).sum(axis=0)
        return signs, costs * fractions, losses.sum(axis=0), curvature

    def _labels_and_costs(self, problem: ShardedProblem) -> tuple[Any, Floats]:
        labels = np.searchsorted(problem.classes, self.classes).astype(np.int32)[self.labels]
        return labels, self.weights * problem.class_costs[labels]


def _column_sums(x: Matrix, factors: Floats, *, of_squares: bool = False) -> Floats:
    """Xᵀ factors in float64. A part at a time, as each is copied to be widened or squared."""
    rows, total = x.shape[0], np.zeros((x.shape[1], *factors.shape[1:]))
    # Each part also makes a result of the total's size, which must not cost more than the part.
    parts = math.ceil((x.values.size + 1) / max(ENTRIES_AT_A_TIME, 4 * total.size))
    array = x.array()
    for start in range(0, rows, step := math.ceil(rows / parts)):
        part = array if parts == 1 else row_range(array, start, start + step)
        part = part.astype(np.float64, copy=False)
        total += (part * part if of_squares else part).T @ factors[start : start + step]
    return total
