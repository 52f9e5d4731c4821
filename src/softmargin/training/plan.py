"""Choosing how a linear fit goes about its work. csrc/linear/plan.hpp explains each field.

`benchmarks/test_plans.py` times the chosen plan against the others.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Plan
from softmargin.system import resources
from softmargin.system.budget import memory_budget
from softmargin.training.data import TrainingRows
from softmargin.training.multiclass import Strategy
from softmargin.training.supervision import Supervisor
from softmargin.training.turns import solver_bytes

CACHE_LINE = 64  # bytes
SHORT_ROW = 48  # entries; its visit is mostly waiting, which a second line of lanes fills
MIN_WORK_FOR_FLOAT32 = 50_000  # entries; a smaller fit takes about a millisecond either way
LAYOUTS = {
    "in_place": "X in place",
    "dense": "a dense copy of X",
    "sparse": "a sparse copy of X",
    "row_space": "X in the span of its rows",
}
SOLVERS = {
    "cheaper": "coordinate descent, or Newton's method where that is cheaper",
    "descent": "coordinate descent",
    "newton": "Newton's method",
    "short_lists": "coordinate descent on a short list of classes for each row",
    "proximal_newton": "the proximal Newton method",
}

_forced: ContextVar[dict[str, Any] | None] = ContextVar("forced", default=None)


@contextmanager
def forcing(**fields: Any) -> Iterator[None]:
    """Set some fields of every plan that this thread chooses. For tests and benchmarks."""
    with _forced.set(fields):
        yield


def choose_plan(
    data: TrainingRows, strategy: Strategy, costs: Floats, *, penalty: str, single_precision: bool
) -> Plan:
    is_l1, machines = penalty == "l1", len(strategy.subproblems)
    layout = "in_place" if is_l1 else _layout(data, strategy, single_precision)
    shares_sweeps = not (is_l1 or strategy.is_pairwise or strategy.is_crammer_singer)
    lanes = _lanes(data, machines, single_precision) if shares_sweeps else 1
    plan = Plan(
        single_precision=single_precision,
        layout=layout,
        solver="proximal_newton" if is_l1 else _l2_solver(data, strategy, costs, layout),
        lanes=lanes,
        memory=memory_budget().solver,
        parts=2 if machines == 1 and not is_l1 else 1,  # Several jobs use the threads better.
        momentum=True,
        sampling=True,
        sparse_weights=_may_be_sparse(data, strategy, is_l1),
    )
    return plan._replace(**_forced.get() or {})


def announce(plan: Plan, supervisor: Supervisor) -> None:
    if not supervisor.verbose:
        return
    precision = "float32" if plan.single_precision else "float64"
    clauses = [SOLVERS[plan.solver], f"{precision} on {LAYOUTS[plan.layout]}"]
    if plan.lanes > 1:
        clauses.append(f"{plan.lanes} machines to a sweep")
    if plan.parts > 1:
        clauses.append(f"up to {plan.parts} threads in a sweep")
    clauses.append(f"{plan.memory / 1e6:,.0f} MB for the jobs that run at once")
    print(f"Plan: {'; '.join(clauses)}.", file=sys.stderr)


def single_precision_suffices(data: TrainingRows, costs: Floats, tol: float) -> bool:
    """An error ε in the scores moves the objective by up to about ε·C·‖x‖² of itself."""
    if "single_precision" in (forced := _forced.get() or {}):
        return bool(forced["single_precision"])
    stiffness = max(float(costs.max()) * data.mean_squared_norm, 100)
    # Products of three such numbers stay within float32.
    is_in_range = (
        min(data.mean_squared_norm, costs[costs > 0].min()) > 1e-10
        and max(data.survey.largest_squared_norm, costs.max()) < 1e10
    )
    work = data.survey.nonzeros * math.ceil(len(data.classes) / 32)
    return bool(work >= MIN_WORK_FOR_FLOAT32 and is_in_range and stiffness * 1e-6 <= tol * 1.01)


def _layout(data: TrainingRows, strategy: Strategy, single_precision: bool) -> str:
    """The form of X that is fastest to train on, if there is room for a copy."""
    if 3 * data.x.nbytes > resources.memory_limit():
        return "in_place"
    # A sparse entry is twice the size of a dense one. Dense X has the cost of conversion to earn.
    if data.density < (0.5 if data.x.is_sparse else 0.2):
        return "sparse"
    if not data.x.is_sparse and _suits_row_space(data.x.values, strategy):
        return "row_space"
    return "dense" if single_precision else "in_place"


def _suits_row_space(x: NDArray[np.floating], strategy: Strategy) -> bool:
    """Finding it costs a pass over X for every hundred rows or so."""
    rows, columns = x.shape
    is_short = rows <= 1000 * np.clip(strategy.classes - 1, 1, 3) and 4 * rows <= columns
    if not is_short or x.size < 100_000 or strategy.is_pairwise or strategy.is_tree:
        return False
    # Rows that are nearly orthogonal need only a few sweeps.
    sample = x[:: rows // 16 + 1].astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", sample, sample) + 1e-300)
    cosines = np.einsum("ij,ij->i", sample[1:], sample[:-1]) / (lengths[1:] * lengths[:-1])
    return bool(rows * np.square(cosines).sum() > len(cosines))


def _l2_solver(data: TrainingRows, strategy: Strategy, costs: Floats, layout: str) -> str:
    """Short lists take twice the sweeps: slower at 250 classes, faster at 1,000, and small."""
    rows, classes = data.x.shape[0], strategy.classes
    is_sparse = layout == "sparse" or (layout == "in_place" and data.x.is_sparse)
    if not (strategy.is_crammer_singer and is_sparse and costs.max() < math.inf):
        return "cheaper"
    is_cramped = solver_bytes(rows, 0, classes) > memory_budget().solver
    is_wide = classes >= (128 if is_cramped else 512) and rows * classes >= 2**21
    return "short_lists" if is_wide else "cheaper"


def _lanes(data: TrainingRows, machines: int, single_precision: bool) -> int:
    """For an even number of equal jobs. It ignores the threads, so that the model does too."""
    lines = 2 if data.survey.nonzeros <= SHORT_ROW * data.x.shape[0] else 1
    widest = lines * CACHE_LINE // (4 if single_precision else 8)
    return math.ceil(machines / (2 * math.ceil(machines / (2 * widest))))


def _may_be_sparse(data: TrainingRows, strategy: Strategy, is_l1: bool) -> bool:
    """Whether looking for zeros among the weights is worth its time."""
    dense_bytes = 4 * data.x.shape[1] * len(strategy.subproblems)
    is_large = dense_bytes > max(4 * data.x.nbytes, 2**26)
    # A pair's weights cover only the features of its own two classes.
    return (is_large or strategy.is_pairwise or is_l1) and data.density < 0.05
