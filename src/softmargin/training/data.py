"""Checked training data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Integers, Matrix, Survey

# Beyond these, the sums that certify a solution overflow or vanish.
SMALLEST_COST, LARGEST_COST = 1e-100, 1e100


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """For regression and one-class machines, all rows are of one class."""

    x: Matrix
    survey: Survey
    sample_weights: Floats
    labels: Integers  # positions in `classes`
    classes: NDArray[Any] = field(default_factory=lambda: np.zeros(1))
    class_weights: Floats = field(default_factory=lambda: np.ones(1))
    targets: Floats | None = None
    # For rows with several labels: labels × classes. Each distinct set of labels is then a class,
    # and one more class has no rows.
    label_sets: Matrix | None = None
    is_y_sparse: bool = False

    def with_label_sets(self, marks: Any) -> TrainingRows:
        """From a sparse matrix of rows × labels that stores only ones."""
        # Two sets have the same sum of their labels' keys with a chance of 2⁻⁶⁴.
        keys = np.random.default_rng(0).integers(2**64, size=marks.shape[1], dtype=np.uint64)
        sums = np.cumulative_sum(keys[marks.indices], include_initial=True)[marks.indptr]
        _, firsts, sets = np.unique(np.diff(sums), return_index=True, return_inverse=True)
        count = len(firsts) + 1
        return replace(
            self,
            labels=sets.astype(np.int32),
            classes=np.arange(count),
            class_weights=np.ones(count),
            label_sets=Matrix.of(marks[firsts].T)._replace(shape=(marks.shape[1], count)),
        )

    @cached_property
    def weights(self) -> Floats:
        return self.sample_weights * self.class_weights.take(self.labels)

    @cached_property
    def class_totals(self) -> Floats:
        return np.bincount(self.labels, self.weights, len(self.classes)).astype(
            np.float64, copy=False
        )

    @cached_property
    def has_rows(self) -> NDArray[np.bool_]:
        """Which classes have any weight. The others are never predicted."""
        return self.class_totals > 0

    @property
    def density(self) -> float:
        return self.survey.nonzeros / (self.x.shape[0] * self.x.shape[1])

    @property
    def mean_squared_norm(self) -> float:
        return self.survey.total_squared_norm / self.x.shape[0]

    def costs(self, C: float) -> Floats:
        """C times each row's weight. A row without weight costs nothing, even if C is inf."""
        if np.inf == C:
            return np.where(self.weights > 0, np.inf, 0)
        costs = float(C) * self.weights
        if not SMALLEST_COST <= costs.max() <= LARGEST_COST:
            raise ValueError(
                f"C times the largest weight is {costs.max():g}, but must lie between "
                f"{SMALLEST_COST:g} and {LARGEST_COST:g}. For a hard margin, use C=inf."
            )
        return costs
