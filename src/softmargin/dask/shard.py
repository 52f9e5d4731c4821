"""What a worker computes from its rows, for training/blockwise/quasi_newton.py."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Matrix, Supervision
from softmargin.dask.partitions import in_memory, row_count
from softmargin.data.matrices import checked_matrix
from softmargin.data.weights import checked_sample_weights
from softmargin.estimators import validation
from softmargin.models.machines import LinearMachines
from softmargin.training.blockwise.blocks import GapSums, Iterate, RowBlock
from softmargin.training.blockwise.quasi_newton import Moments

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


class Census(NamedTuple):
    features: int
    classes: NDArray[Any]
    weights: Floats  # of each class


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
        squares = self.x._replace(values=np.square(self.x.values, dtype=np.float64))
        return Moments(costs.sum(), self.x.array().T @ costs, squares.array().T @ costs)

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
        negative_gradient = np.vstack([self.x.array().T @ duals, gap_sums.imbalance])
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


def checked_shard(X: Any, y: Any, sample_weight: Any) -> Shard | None:
    """None if the partition has nothing to train on, as may happen after a filter."""
    X, y, sample_weight = map(in_memory, (X, y, sample_weight))
    if not (rows := row_count(X)) and not row_count(y):
        return None
    _check_order(X, y, "y")
    _check_order(X, sample_weight, "sample_weight")
    classes, labels = validation.encoded_labels(y, rows)
    if sample_weight is not None and not np.any(sample_weight):
        weights = 0 * checked_sample_weights(np.ones_like(sample_weight), rows)
    else:
        weights = checked_sample_weights(sample_weight, rows)
    x = checked_matrix(validation.as_array(X), 1, distinct_columns=True)[0]
    return Shard(x, classes, labels, weights)


def _check_order(X: Any, column: Any, name: str) -> None:
    """Rows are paired by position, and pandas' index can show that this would be wrong."""
    if not (hasattr(X, "iloc") and hasattr(column, "iloc")) or X.index.equals(column.index):
        return
    if len(X) == len(column) and X.index.isin(column.index).all():
        raise ValueError(
            f"X and {name} have the same index in different orders, so rows would be mismatched. "
            "Take both from one dataframe, and persist that rather than each of them. To pair "
            "them by position, call reset_index(drop=True) on both."
        )


def census_of(shard: Shard | None) -> Census | None:
    if shard is None:
        return None
    weights = np.bincount(shard.labels, shard.weights).astype(np.float64)
    return Census(shard.x.shape[1], shard.classes, weights)
