"""Machines put together into a classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats, Matrix
from softmargin.models.machines import Machines

SCORES_AT_A_TIME = 2**22


@dataclass(frozen=True, eq=False)
class Classifier:
    """Two classes have one output, positive for the second.

    More have an output for each class, or, if `pairwise`, for each of the pairs (0, 1),
    (0, 2), ..., positive for the first of the pair.
    """

    classes: NDArray[Any]
    machines: Machines
    pairwise: bool

    def scores(self, x: Matrix, threads: int) -> Floats:
        """A column for each class, or a single vector for two classes."""
        chunks = list(self._scores_by_chunk(x, threads))
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def predict(self, x: Matrix, threads: int) -> NDArray[Any]:
        winners = [
            scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
            for scores in self._scores_by_chunk(x, threads)
        ]
        return self.classes.take(np.concatenate(winners))

    def _scores_by_chunk(self, x: Matrix, threads: int) -> Iterator[Floats]:
        step = max(1, SCORES_AT_A_TIME // len(self.machines.intercepts))
        for start in range(0, x.shape[0], step):
            scores = self.machines.scores(x.rows(start, start + step), threads)
            if len(self.classes) == 2:
                yield scores[:, 0]
            else:
                yield base.votes(scores, len(self.classes)) if self.pairwise else scores
