"""Checked training data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Integers, Matrix, Survey

# Beyond these, the sums that certify a solution overflow or vanish.
SMALLEST_COST, LARGEST_COST = 1e-100, 1e100


@dataclass(frozen=True, eq=False)
class LabelledRows:
    x: Matrix
    survey: Survey
    classes: NDArray[Any]
    labels: Integers  # positions in `classes`
    sample_weights: Floats
    class_weights: Floats

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            raise ValueError(
                f"Training needs at least 2 classes, but y has only 1 class: {self.classes[0]}."
            )
        if self.has_rows.sum() < 2:
            raise ValueError(
                "Training needs at least 2 classes with a weight above zero, "
                f"but found {self.has_rows.sum()} class(es)."
            )

    @cached_property
    def weights(self) -> Floats:
        return self.sample_weights * self.class_weights[self.labels]

    @cached_property
    def has_rows(self) -> NDArray[np.bool_]:
        """Which classes have any weight. The others are never predicted."""
        return np.bincount(self.labels, self.weights, len(self.classes)) > 0

    def costs(self, C: float) -> Floats:
        """C times each row's weight. A row without weight costs nothing, even if C is inf."""
        costs = np.multiply(
            C, self.weights, out=np.zeros_like(self.weights), where=self.weights > 0
        )
        if np.isfinite(C) and not SMALLEST_COST <= costs.max() <= LARGEST_COST:
            raise ValueError(
                f"C times the largest weight is {costs.max():g}, but must lie between "
                f"{SMALLEST_COST:g} and {LARGEST_COST:g}. For a hard margin, use C=inf."
            )
        return costs
