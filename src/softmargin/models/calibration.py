"""Probabilities from scores, such that the predicted class is always the most probable."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats

KNOTS = (-1e6, -1, 0, 1, 1e6)
SLOPES = len(KNOTS) - 1
IMPOSSIBLE = -700.0  # a log probability whose exponential is just above zero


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
        pieces = [self.margins.clip(low, high) for low, high in pairwise(KNOTS)]
        votes = self.scores if self.are_votes else np.zeros_like(self.scores)
        return np.stack([*pieces, votes])


@dataclass(frozen=True, eq=False)
class Calibration:
    factors: Floats  # positive, one for each feature
    is_possible: NDArray[np.bool_]  # by class

    def log_probabilities(self, evidence: Evidence) -> Floats:
        logits = np.einsum("f,fik->ik", self.factors, evidence.features())
        logits[:, ~self.is_possible] = -np.inf
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), IMPOSSIBLE)
        # Votes and margins can disagree, and rounding can tie. The predicted class then leads
        # by a hair.
        logits = np.minimum(logits, -1e-9)
        logits[np.arange(len(logits)), evidence.scores.argmax(axis=1)] = 0
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))
