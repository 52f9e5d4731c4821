"""Letting a model of words answer the texts that it is sure of, which spares the encoder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.models.decisions import ManyLabels, OneLabel


@dataclass(frozen=True)
class Gate:
    least_sureness: float
    scale: float  # makes the first stage's scores as telling as the second's; it changes no label

    def passes(self, decision: OneLabel | ManyLabels, first: Floats) -> NDArray[np.bool_]:
        return decision.sureness(first) >= self.least_sureness

    def rescaled(self, decision: OneLabel | ManyLabels, first: Floats) -> Floats:
        pivots = decision.thresholds if isinstance(decision, ManyLabels) else 0
        return pivots + self.scale * (first - pivots)

    def blend(
        self,
        decision: OneLabel | ManyLabels,
        first: Floats,
        second: Callable[[NDArray[np.intp]], Floats],
    ) -> Floats:
        """`second` gives the outputs of some rows."""
        outputs = self.rescaled(decision, first)
        if len(unsure := np.flatnonzero(~self.passes(decision, first))):
            outputs[unsure] = second(unsure)
        return outputs
