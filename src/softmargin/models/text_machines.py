"""Text features and linear machines, which together score raw text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import text
from softmargin._core.arguments import Floats, Supervision
from softmargin.models.classifier import SCORES_AT_A_TIME
from softmargin.models.machines import LinearMachines
from softmargin.models.resources import thread_count
from softmargin.models.text_features import Fields, TextFeatures

ONE_THREAD = Supervision()


@dataclass(frozen=True, eq=False)
class TextMachines:
    features: TextFeatures
    machines: LinearMachines

    def map_outputs(
        self, fields: Fields, n_jobs: int | None, function: Callable[[Floats], NDArray[Any]]
    ) -> NDArray[Any]:
        """Apply a function to the rows' outputs, a bounded number at a time."""
        rows = len(fields[0])
        if rows <= 8:  # Counting the cores would take longer than scoring.
            return function(self._scorer.scores(fields, ONE_THREAD))
        supervision = Supervision(thread_count(n_jobs))
        step = max(1, min(SCORES_AT_A_TIME // len(self.machines.intercepts), 2**16))
        chunks = ([field[at : at + step] for field in fields] for at in range(0, rows, step))
        return np.concatenate([function(self._scorer.scores(part, supervision)) for part in chunks])

    @cached_property
    def _scorer(self) -> text.Scorer:
        blocks = [(block.field, block.family(), block.weighting) for block in self.features.blocks]
        return text.Scorer(blocks, self.machines.weights, self.machines.intercepts)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextMachines, (self.features, self.machines)
