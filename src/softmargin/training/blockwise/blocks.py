"""Dual steps and duality gaps, a block of rows at a time. See csrc/linear/descent/block.hpp.

The intercept is b = λ + ρ Σβ, and a step keeps it so. For a free intercept, the caller updates the
multiplier λ after each round over all the rows, which adds ρ Σβ to b. Otherwise λ stays 0.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from softmargin._core import linear
from softmargin._core.arguments import Floats, Integers, Labels, Matrix, Supervision, Survey
from softmargin.training.linear_fit import LinearSettings

Reals = NDArray[np.floating]


class Iterate(NamedTuple):
    """Weights and duals are C-contiguous, and both float32 or both float64."""

    weights: Reals  # features × machines
    intercepts: Floats
    duals: Reals  # the block's rows × machines, signed


class Gaps(NamedTuple):
    """Each machine's relative duality gap, and whether only more precision could lower it."""

    values: Floats
    is_blurred: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class GapSums:
    """Sums over blocks, with a machine on the last axis.

    From `mass` on, they have a row for the negative duals and one for the positive.
    """

    loss: Floats
    hidden: Floats
    unsure: Floats
    mass: Floats
    gain: Floats
    charge: Floats
    leverage: Floats

    @classmethod
    def of(cls, machines: list[dict[str, Any]]) -> Self:
        return cls(*(np.array([sums[f.name] for sums in machines]).T for f in fields(cls)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def imbalance(self) -> Floats:
        """Σ β."""
        return np.asarray(self.mass[1] - self.mass[0])

    def gaps(
        self, weights: Reals, intercepts: Floats, settings: LinearSettings, residual: Any = 0
    ) -> Gaps:
        """Of the weights and intercepts at which all rows were summed.

        `residual` is their distance from those of the duals, counting a penalised intercept as
        the weight b / intercept_scaling. See csrc/linear/gap/certificate.hpp.
        """
        squared_norms = column_dots(weights, weights)
        if settings.intercept == "penalised":
            squared_norms += (intercepts / (settings.intercept_scaling or 1)) ** 2
        certificates = [
            linear.certify(
                {f.name: getattr(self, f.name)[..., machine] for f in fields(self)},
                squared_norms[machine],
                distance,
                intercept=settings.intercept,
                tol=settings.tol,
                single_precision=weights.dtype == np.float32,
            )
            for machine, distance in enumerate(np.broadcast_to(residual, squared_norms.shape))
        ]
        values, is_blurred = map(np.array, zip(*certificates, strict=True))
        # Weights that have overflowed prove nothing, whatever their sums come to.
        is_finite = np.isfinite(self.loss + squared_norms + intercepts + residual)
        return Gaps(np.where(is_finite, values, 1), is_blurred | ~is_finite)


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Some rows of a set of two-class problems. No row of x may repeat a column."""

    x: Matrix
    labels: Integers
    costs: Floats  # finite
    positive_classes: Matrix  # machines × classes, sparse
    squared: bool

    def step(
        self,
        iterate: Iterate,
        supervision: Supervision,
        *,
        rho: float,
        seed: int,
        passes: int = 1,
        curvature_scale: float = 1,
    ) -> Floats:
        """Improve the duals, and move the weights and intercepts with them. Return Σ Δβ."""
        return linear.step(
            *self._arguments(iterate),
            supervision,
            rho=rho,
            curvature_scale=curvature_scale,
            passes=passes,
            seed=seed,
        )

    def gap_sums(self, iterate: Iterate, supervision: Supervision) -> tuple[GapSums, Reals]:
        """Also return how far each row's scores can move before its duals must, if at all."""
        sums, slack = linear.gap_sums(*self._arguments(iterate), supervision)
        return GapSums.of(sums), slack

    def _arguments(self, iterate: Iterate) -> tuple[Matrix, Labels, Matrix, bool, Iterate]:
        (rows, features), (machines, classes) = self.x.shape, self.positive_classes.shape
        precision = np.float32 if iterate.weights.dtype == np.float32 else np.float64
        expected: list[Any] = [
            ((features, machines), precision),
            ((machines,), np.float64),
            ((rows, machines), precision),
            ((rows,), np.int32),
            ((rows,), np.float64),
        ]
        if [(a.shape, a.dtype) for a in (*iterate, self.labels, self.costs)] != expected:
            raise ValueError("The arrays do not have the shapes and types that the block needs.")
        labels = (self.labels, classes, None, self.costs)
        return self.x, labels, self.positive_classes, self.squared, iterate


def choose_rho(settings: LinearSettings, survey: Survey, costs: Floats) -> float:
    """For the whole problem, whose rows have these costs."""
    scaling, mean = settings.intercept_scaling or 1, survey.total_root_length / len(costs)
    return linear.intercept_stiffness(settings.intercept, scaling, mean, costs.sum())


def column_dots(a: Reals, b: Reals) -> Floats:
    return np.asarray(np.einsum("jk,jk->k", a, b, dtype=np.float64))
