"""How tuning and training divide the memory that this process may use.

Each stage fits itself to its part, so the parts bind only when memory is short. Their sizes are
set by measured peaks, and leave room for copies: the weights of a fit are held twice while they
are joined, beside those of the last fit, and judging scores takes several arrays of their size.
"""

import math
from typing import NamedTuple

from softmargin.system import resources
from softmargin.system.errors import OptionError

RESERVE = 120e6  # for the interpreter and its libraries
MIN_LIMIT = 2  # times the reserve
ROWS, SOLVER, WEIGHTS, DUALS, SCORES = 0.35, 0.25, 0.08, 0.03, 0.04  # of the rest


class MemoryBudget(NamedTuple):
    """In bytes."""

    total: float
    rows: float  # texts, counted terms and matrices; with few classes, they may take the total
    solver: float  # the dense tables of the machines that are in training
    weights: float  # of a finished fit
    duals: float
    scores: float  # of all the validation rows

    @property
    def score_count(self) -> int:
        return max(1, int(self.scores // 8))

    def among(self, fits: int) -> MemoryBudget:
        """For each of several fits whose results are held together."""
        return self._replace(weights=self.weights / fits, duals=self.duals / fits)


def memory_budget() -> MemoryBudget:
    total = max(resources.resident_limit() - RESERVE, (MIN_LIMIT - 1) * RESERVE)
    return MemoryBudget(total, *(total * part for part in (ROWS, SOLVER, WEIGHTS, DUALS, SCORES)))


def require(total: float, job: str) -> None:
    """Refuse a job that needs a budget of this total, and name a limit that gives it."""
    needed = RESERVE + max(total, (MIN_LIMIT - 1) * RESERVE)
    if needed <= resources.resident_limit():
        return
    if resources.is_limit_chosen():
        remedy = f"Raise `memory` to {math.ceil(needed / 1e6)}M or more."
    else:
        remedy = (
            "Raise the limit of the container or of ulimit -v to "
            f"{math.ceil(resources.limit_that_leaves(needed) / 1e6):,} MB, or use a larger machine."
        )
    raise OptionError(f"{job} needs more than {resources.memory_limit() / 1e6:,.0f} MB. {remedy}")
