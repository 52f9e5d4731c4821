"""Training many one-against-all machines within a memory budget.

They train in turns, as the shares of a cluster would, so the result is that of a single call. If
it outgrows the budget, the weights that matter least are dropped.
"""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from softmargin._core import linear
from softmargin._core.arguments import Integers, Labels, Matrix, Outcomes, Supervision
from softmargin.system.budget import MemoryBudget
from softmargin.training.thinning import ThinnedRows, column_peaks

LANES = 32  # machines in one job of the core, at most
# For each machine: its table, that of the momentum, and the list of their non-zeros.
FEATURE_BYTES, ROW_BYTES = 12, 20


def solver_bytes(rows: float, features: float, machines: int) -> float:
    return machines * (FEATURE_BYTES * features + ROW_BYTES * rows)


def outgrows(budget: MemoryBudget, shape: tuple[int, int], machines: int) -> bool:
    """Whether a single call might."""
    rows, features = shape
    return (
        solver_bytes(rows, features, machines) > budget.solver
        or 4 * features * machines > budget.weights
        or 8 * rows * machines > budget.duals
    ) and machines > 1


class Turns:
    """A stand-in for a linear `train`. One that `is_spread` has room for all its solvers."""

    def __init__(self, budget: MemoryBudget, train: Callable[..., Any], *, is_spread: bool) -> None:
        self._budget, self._train, self._is_spread = budget, train, is_spread
        self.dropped = 0.0  # the fraction of the weights

    def __call__(
        self, x: Matrix, labels: Labels, subproblems: Integers, whole: Supervision, **options: Any
    ) -> tuple[Any, ...]:
        budget, machines, (rows, features) = self._budget, len(subproblems), x.shape
        plan = options["plan"]
        dtype = np.dtype(np.float32 if plan.single_precision else np.float64)
        fits_densely = dtype.itemsize * features * machines <= budget.weights
        weights = ThinnedRows(
            (machines, features),
            dtype,
            math.inf if fits_densely else budget.weights,
            lambda: column_peaks([x.array()], features),
        )
        duals = ThinnedRows((machines, rows), dtype, budget.duals)
        together = LANES * max(1, budget.solver // solver_bytes(rows, features, LANES))
        # The core makes an even number of jobs, so one more turn may be needed.
        turns = 1 if self._is_spread or machines <= together else 1 + math.ceil(machines / together)

        options["plan"] = plan = plan._replace(
            sparse_weights=plan.sparse_weights or not fits_densely
        )
        results, deadline = [], time.monotonic() + whole.seconds
        for turn in range(turns):
            supervision = whole._replace(
                seconds=(deadline - time.monotonic()) / (turns - turn),
                on_progress=_part_of(whole.on_progress, turn, turns),
                share=turn,
                shares=turns,
            )
            own_weights, own_intercepts, own_duals, *others = self._train(
                x, labels, subproblems, supervision, **options
            )
            weights.add(own_weights.array().T)
            duals.add(own_duals.array())
            results.append((own_intercepts, *others))
            del own_weights, own_duals

        intercepts, outcomes, used_newton = zip(*results, strict=True)
        joined, self.dropped = weights.take().T.tocsr(), weights.dropped
        is_smaller = linear.keeps_weights_sparse(joined.nnz, features, machines, dtype.itemsize)
        if fits_densely and not (plan.sparse_weights and is_smaller):
            joined = joined.toarray()
        outcome = Outcomes(*(np.sum(field, axis=0) for field in zip(*outcomes, strict=True)))
        all_duals = Matrix.of(duals.take())
        return Matrix.of(joined), sum(intercepts), all_duals, outcome, any(used_newton)


def _part_of(
    on_progress: Callable[[float], None] | None, turn: int, turns: int
) -> Callable[[float], None] | None:
    return on_progress and (lambda done: on_progress((turn + done) / turns))
