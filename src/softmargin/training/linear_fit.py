"""What every way to train linear machines is given, and gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from softmargin._core.arguments import Matrix, Stop
from softmargin.models.machines import LinearMachines
from softmargin.models.trees import TreeMachines
from softmargin.system.budget import MemoryBudget
from softmargin.training.convergence import Convergence
from softmargin.training.multiclass import Strategy


@dataclass(frozen=True)
class LinearSettings:
    C: float
    loss: str
    tol: float
    multi_class: str = "ovr"
    penalty: str = "l2"
    epsilon: float = 0
    fit_intercept: bool = True
    intercept_scaling: float | None = None
    max_iter: int = 1000
    seed: int = 0
    budget: MemoryBudget | None = None  # with one, small weights may be dropped
    n_trees: int = 1
    beam_width: int = 10
    least_weight: float = 0.12
    lists_leaf_duals: bool = False

    def for_the_core(self) -> dict[str, Any]:
        return {
            "loss": self.loss,
            "intercept": self.intercept,
            "intercept_scaling": self.intercept_scaling or 1,
            "tol": self.tol,
            "max_iter": self.max_iter,
            "seed": self.seed,
        }

    @property
    def intercept(self) -> str:
        if not self.fit_intercept:
            return "none"
        return "free" if self.intercept_scaling is None else "penalised"


@dataclass(frozen=True, eq=False)
class LinearFit:
    machines: LinearMachines | TreeMachines
    strategy: Strategy
    duals: Matrix  # outputs × rows, signed
    convergence: Convergence
    used_newton: bool
    dropped: float = 0  # the fraction of the weights, to keep within a budget

    @property
    def flat(self) -> LinearMachines:
        """The machines, if each output has one of its own."""
        if isinstance(self.machines, TreeMachines):
            raise AttributeError("A label tree has no one row of weights for each class.")
        return self.machines


def in_enough_precision(
    solve: Callable[[bool, LinearFit | None], LinearFit],
    single_precision: bool,
    previous: LinearFit | None,
) -> LinearFit:
    """Where float32's rounding turns out to keep the gap above tol, go on in float64."""
    fit = solve(single_precision, previous)
    if not (single_precision and Stop.STALLED in fit.convergence.outcomes.stops):
        return fit
    return solve(False, fit)
