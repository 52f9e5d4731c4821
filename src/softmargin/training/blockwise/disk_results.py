"""The finished machines of a fit from disk, held within a memory budget."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from softmargin._core.arguments import Matrix, Outcomes
from softmargin.data.stored_rows import StoredRows
from softmargin.system.budget import MemoryBudget
from softmargin.training.blockwise.blocks import Reals
from softmargin.training.thinning import ThinnedRows, column_peaks


class DiskResults:
    """Of all the machines. One that is never trained stays zero.

    The weights are dense, unless that is too much for the budget.
    """

    def __init__(
        self, x: StoredRows, machines: int, dtype: np.dtype[Any], budget: MemoryBudget | None
    ) -> None:
        self._x, self.dtype = x, dtype
        dense = x.shape[1] * machines * dtype.itemsize
        self._room = budget.weights if budget and dense > budget.weights else None
        self.nbytes = (self._room or dense) + (budget.duals if budget else 0)
        self.duals = ThinnedRows(
            (machines, x.shape[0]), dtype, budget.duals if budget else math.inf
        )
        self.intercepts = np.zeros(machines)
        self.outcomes = Outcomes(np.zeros(machines), *np.zeros((2, machines), np.int64))

    @cached_property
    def _weights(self) -> Reals | ThinnedRows:
        x, shape = self._x, (len(self.intercepts), self._x.shape[1])
        if self._room is None:
            return np.zeros(shape[::-1], self.dtype)
        return ThinnedRows(
            shape, self.dtype, self._room, lambda: column_peaks(x.batches(), shape[1])
        )

    def put(self, machine: int, weights: Reals, duals: Reals) -> None:
        self.duals.put(machine, duals)
        if isinstance(self._weights, ThinnedRows):
            self._weights.put(machine, weights)
        else:
            self._weights[:, machine] = weights

    def take_weights(self) -> tuple[Matrix, float]:
        """With the fraction of them that was dropped."""
        if isinstance(self._weights, ThinnedRows):
            return Matrix.of(self._weights.take().T), self._weights.dropped
        return Matrix.of(self._weights), 0
