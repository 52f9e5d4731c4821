"""Probabilities from scores. Without offsets, the class with the highest is the most probable."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats, Matrix, Supervision

KNOTS = np.array([-1e6, -1, 0, 1, 1e6])
SLOPES = len(KNOTS) - 1


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the machines say of each row and class."""

    scores: Floats  # the predicted class has the highest
    margins: Floats  # the scores again, or for pairwise machines the worst against any rival
    are_votes: bool

    def features(self) -> Floats:
        """Features × rows × classes: the margin's part between each two knots, and the votes.

        Equal factors on the first four make a single temperature.
        """
        pieces = [self.margins.clip(low, high) for low, high in pairwise(KNOTS.tolist())]
        votes = self.scores if self.are_votes else np.zeros_like(self.scores)
        return np.stack([*pieces, votes])


@dataclass(frozen=True, eq=False)
class Calibration:
    factors: Floats  # positive, one for each feature
    is_possible: NDArray[np.bool_]  # by class
    offsets: Floats | None = None  # by class

    def log_probabilities(self, evidence: Evidence, threads: int = 1) -> Floats:
        """The log softmax of the factors times the evidence's `features`, plus the offsets."""
        logarithms = base.log_probabilities(
            Matrix.of(np.asarray(evidence.scores, np.float64)),
            Matrix.of(np.asarray(evidence.margins, np.float64)),
            KNOTS,
            self.factors[:SLOPES],
            self.factors[SLOPES] if evidence.are_votes else 0,
            self.is_possible,
            Supervision(threads),
        )
        if self.offsets is not None:
            logarithms += self.offsets - self.offsets.max()
            logarithms -= np.log(np.exp(logarithms).sum(axis=1, keepdims=True))
        return logarithms
