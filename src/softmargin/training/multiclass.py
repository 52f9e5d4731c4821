"""How K classes become machines, for linear and kernel solvers alike."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from softmargin._core.arguments import Floats, Integers
from softmargin.training.data import TrainingRows

REST = -1
NEVER = float(np.finfo(np.float32).min)  # a finite score that no class can win with


@dataclass(frozen=True)
class Strategy:
    """With one class, as regression has, there is one machine on all the rows."""

    method: str  # "ovr", "ovo", "crammer_singer" or "tree"
    classes: int

    @staticmethod
    def of(method: str, data: TrainingRows) -> Strategy:
        if data.label_sets is None:
            return Strategy(method, len(data.classes))
        positives = data.label_sets.array() @ data.has_rows
        sides = 1.0 * (positives == data.has_rows.sum()) - (positives == 0)
        return LabelStrategy(method, len(data.classes), sides, int(data.has_rows.argmax()))

    @property
    def is_pairwise(self) -> bool:
        return self.method == "ovo" and self.classes > 2

    @property
    def is_crammer_singer(self) -> bool:
        return self.method == "crammer_singer" and self.classes > 2

    @property
    def is_tree(self) -> bool:
        return self.method == "tree" and len(self.subproblems) > 1

    def has_machines_of(self, other: Strategy) -> bool:
        is_alike = (type(self), self.method) == (type(other), other.method)
        return is_alike and len(self.subproblems) == len(other.subproblems)

    @property
    def cost_factor(self) -> int:
        """With two classes, Crammer–Singer is the two-class hinge machine at 2C."""
        return 2 if self.method == "crammer_singer" and self.classes == 2 else 1

    @cached_property
    def subproblems(self) -> Integers:
        """The positive and the negative class of each output."""
        if self.classes == 2:
            return np.array([[1, 0]], np.int32)
        if self.is_pairwise:
            return np.argwhere(~np.tri(self.classes, dtype=bool)).astype(np.int32, order="C")
        return np.array([(positive, REST) for positive in range(self.classes)], np.int32)

    def finish_intercepts(self, intercepts: Floats, data: TrainingRows) -> Floats:
        """Make classes without weight lose, and centre Crammer–Singer's intercepts."""
        if self.classes <= 2 and data.has_rows.all():
            return intercepts
        positive, negative = self.subproblems.T
        has_rows = data.has_rows
        if self.is_pairwise:
            walkover = has_rows[positive].astype(np.float64) - has_rows[negative]
            return np.where(has_rows[positive] & has_rows[negative], intercepts, walkover)
        if self.is_crammer_singer:
            intercepts = intercepts - intercepts[has_rows].mean()
        return np.where(has_rows[positive], intercepts, NEVER)


@dataclass(frozen=True)
class LabelStrategy(Strategy):
    """A machine for each label, which sets the rows that have it against the rest."""

    sides: Floats = field(compare=False)  # 1 if every row has the label, −1 if none has, else 0
    populated_class: int = 0

    @cached_property
    def subproblems(self) -> Integers:
        # The core skips a binary subproblem whose class has no rows, as the last has not.
        positives = np.where(self.sides == 0, self.populated_class, self.classes - 1)
        return np.column_stack([positives, [REST] * len(positives)]).astype(np.int32)

    def finish_intercepts(self, intercepts: Floats, data: TrainingRows) -> Floats:
        return np.where(self.sides == 0, intercepts, 3 * self.sides)
