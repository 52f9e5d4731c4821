"""The task of estimating a number for each row."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from softmargin._core.arguments import Floats, Longs
from softmargin.data.labels import Targets, as_numbers
from softmargin.models.decisions import Estimate
from softmargin.training.data import TrainingRows
from softmargin.tuning.tasks.base import BaseTask, Truth, Verdict

REGRESSION_LOSS = "squared_epsilon_insensitive"


@dataclass(frozen=True, eq=False)
class Regression(BaseTask):
    """The classes are ranges of the targets, which serve to stratify and to weigh terms."""

    targets: Floats
    outputs: ClassVar[int] = 1

    @property
    def spread(self) -> float:
        return float(self.targets.std())

    def classes_absent_from(self, rows: Longs) -> list[Any]:
        return []

    def check(self, pinned: dict[str, Any]) -> None:
        super().check(pinned)
        if pinned.get("n_trees"):
            raise ValueError("Label trees are for classes, not for numbers.")
        if pinned.get("loss", REGRESSION_LOSS) != REGRESSION_LOSS:
            raise ValueError(f"loss={pinned['loss']!r} is for classes, not for numbers.")

    def label(self, data: TrainingRows, rows: Longs, class_weight: str | None) -> TrainingRows:
        return replace(data, targets=self.targets[rows], sample_weights=self.weights[rows])

    def truth(self, rows: Longs) -> Truth:
        return Truth.of(self.targets[rows], self.weights[rows])

    def truth_of(self, targets: Targets) -> Truth:
        return Truth.of(as_numbers(targets, "The validation's y"))

    def judge(self, outputs: Floats, truth: Truth) -> Verdict:
        """R², but against the variance of all rows, which a few held-out ones could lack."""
        credits = 1 - ((outputs[:, 0] - truth.values) / self.spread) ** 2
        return Verdict(float(np.average(credits, weights=truth.weights)), credits)

    def decision(
        self, outputs: Floats, truth: Truth, class_weight: str | None
    ) -> tuple[Estimate, None]:
        return Estimate(), None
