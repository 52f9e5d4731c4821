"""One two-class machine, trained from nothing but sums over its rows: L-BFGS on the primal.

Each round's sums give the gradient w − Σ β x at a trial point, where β is minus the slope of each
row's loss. That β is also a dual point, so every round bounds the optimum from both sides.

The hinge has no slope at its kink. It is replaced by  max over 0 ≤ α ≤ C of
α (1 − margin) − (α − λ)² / 2κC,  and each row's multiplier λ moves to its α whenever this
problem is nearly solved: the method of multipliers, which tends to the hinge's own optimum.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softmargin._core.arguments import Floats, Stop
from softmargin.training.linear_fit import LinearSettings

MEMORY = 10  # pairs of vectors
SUFFICIENT_DECREASE, SHORTEST_STEP = 1e-4, 1e-14
FIRST_SHARPNESS, SHARPENING, MAX_SHARPNESS = 1.0, 1.2, 100.0  # of κ


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over the rows, each counted by its cost."""

    total: float
    values: Floats  # by feature
    squares: Floats

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.total + other.total, self.values + other.values, self.squares + other.squares
        )


class TrialPoint(NamedTuple):
    point: Floats  # the weights, and then the intercept
    sharpness: float
    updates_multipliers: bool  # to their rows' α at this point, before it is evaluated


class PointEvaluation(NamedTuple):
    """Sums over all the rows at a trial point."""

    negative_gradient: Floats  # of the loss: Σ β x, and then Σ β
    smooth_loss: float
    curvature: float  # the sum of the smooth losses' second derivatives
    loss: float
    slackness: float  # Σ loss − α (1 − margin): what updating the multipliers can mend
    gap: float


class _LinePoint(NamedTuple):
    point: Floats
    value: float
    gradient: Floats


class QuasiNewton:
    """Evaluate `trial` and call `advance`, until there is a `stop`."""

    def __init__(self, settings: LinearSettings, moments: Moments, mean_sign: float) -> None:
        self._settings, self._moments = settings, moments
        self.best = np.zeros(len(moments.values) + 1)
        self.best[-1] = mean_sign * (settings.intercept == "free")
        self.trial = TrialPoint(self.best, FIRST_SHARPNESS, updates_multipliers=False)
        self.gap, self.rounds = 1.0, 0
        self.stop: Stop | None = None
        self._upper, self._lower = np.inf, 0.0
        self._line_start: _LinePoint | None = None
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        self._direction, self._length = np.zeros(0), 1.0

    @property
    def outcome(self) -> tuple[float, int, Stop]:
        assert self.stop is not None
        return self.gap, self.rounds, self.stop

    def lose_multipliers(self) -> None:
        """The objective changes with them, so the next trial is not compared with the last."""
        self._line_start = None

    def advance(self, evaluation: PointEvaluation) -> None:
        point = self.trial.point
        shrinkage = penalty_gradient(point, self._settings)
        penalty = _dot(point, shrinkage) / 2
        self._certify(penalty + evaluation.loss, evaluation.gap)
        if self.stop is not None:
            return

        gradient = shrinkage - evaluation.negative_gradient
        here = _LinePoint(point, penalty + evaluation.smooth_loss, gradient)
        if not self._settings.fit_intercept:
            here.gradient[-1] = 0
        if last := self._line_start:
            if not self._has_descended(last, here):
                return self._shorten(last, here)
            step, change = point - last.point, here.gradient - last.gradient
            if (pair_curvature := _dot(step, change)) > 0:
                self._pairs.append((step, change, pair_curvature))
            if self._settings.loss == "hinge" and self._residual(here) < 2 * evaluation.slackness:
                sharpness = min(SHARPENING * self.trial.sharpness, MAX_SHARPNESS)
                self.trial = TrialPoint(point, sharpness, updates_multipliers=True)
                self._line_start = None
                return
        self._line_start = here
        self._direction = -self._inverse_hessian_times(here.gradient, evaluation.curvature)
        self._try(here, 1)

    def _certify(self, primal: float, gap: float) -> None:
        self.rounds += 1
        if primal < self._upper:
            self._upper, self.best = primal, self.trial.point
        if gap < 1:
            self._lower = max(self._lower, primal * (1 - gap))
        self.gap = max(1 - self._lower / self._upper, 0.0)
        if self.gap <= self._settings.tol:
            self.stop = Stop.CONVERGED
        elif self.rounds >= self._settings.max_iter:
            self.stop = Stop.OUT_OF_ITERATIONS

    def _residual(self, here: _LinePoint) -> float:
        """About the part of the gap that is owed to the gradient."""
        row_length = np.sqrt(self._moments.squares.sum() / self._moments.total)
        weights, intercept = here.gradient[:-1], here.gradient[-1]
        return float(np.sqrt(_dot(weights, weights)) + abs(intercept) * row_length) ** 2 / 2

    def _has_descended(self, last: _LinePoint, here: _LinePoint) -> bool:
        """By convexity a slope that is still steep proves it too, where rounding hides the fall."""
        least = SUFFICIENT_DECREASE * _dot(last.gradient, self._direction)
        has_fallen = here.value < last.value + self._length * least
        return has_fallen or _dot(here.gradient, self._direction) < least

    def _shorten(self, last: _LinePoint, here: _LinePoint) -> None:
        """To the bottom of the parabola through both points."""
        fall = -self._length * _dot(last.gradient, self._direction)
        if self._length < SHORTEST_STEP or not fall > 0:
            self.stop = Stop.STALLED
            return
        fraction = fall / (2 * max(here.value - last.value + fall, fall))
        self._try(last, self._length * max(fraction, 0.1))

    def _try(self, start: _LinePoint, length: float) -> None:
        self._length = length
        point = start.point + length * self._direction
        self.trial = TrialPoint(point, self.trial.sharpness, updates_multipliers=False)

    def _inverse_hessian_times(self, gradient: Floats, curvature: float) -> Floats:
        """The two loops of L-BFGS."""
        vector, factors = gradient.copy(), []
        for step, change, pair_curvature in reversed(self._pairs):
            factors.append(_dot(step, vector) / pair_curvature)
            vector -= factors[-1] * change
        vector = self._precondition(vector, curvature)
        if self._pairs:
            _, change, pair_curvature = self._pairs[-1]
            vector *= pair_curvature / _dot(change, self._precondition(change, curvature))
        for (step, change, pair_curvature), factor in zip(
            self._pairs, reversed(factors), strict=True
        ):
            vector += (factor - _dot(change, vector) / pair_curvature) * step
        return vector

    def _precondition(self, vector: Floats, curvature: float) -> Floats:
        """Solve with the Hessian of uncorrelated features, and rows of equal curvature."""
        moments, settings = self._moments, self._settings
        curvature = max(curvature, 1e-6 * moments.total)
        stiffness = curvature + penalty_gradient(np.ones(1), settings)[0]
        # Eliminating the intercept centres the features, as far as it is free to.
        freedom = settings.fit_intercept * curvature / stiffness
        means = moments.values / moments.total
        variances = np.maximum(moments.squares / moments.total - freedom * means**2, 0)
        weights = (vector[:-1] - freedom * vector[-1] * means) / (1 + curvature * variances)
        return np.append(weights, freedom * (vector[-1] / curvature - _dot(means, weights)))


def penalty_gradient(point: Floats, settings: LinearSettings) -> Floats:
    gradient = point.copy()
    gradient[-1] /= (settings.intercept_scaling or np.inf) ** 2
    return gradient


def _dot(a: Floats, b: Floats) -> float:
    """Not BLAS's, whose result depends on its threads."""
    return float(np.einsum("j,j", a, b))
