"""Machines put together into a classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats, Matrix
from softmargin.models.calibration import Calibration, Evidence
from softmargin.models.machines import LinearMachines, Machines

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
        if self.pairwise:
            return self._map_outputs(x, threads, self._by_class)
        outputs = self.machines.scores(x, threads)
        return outputs[:, 0] if len(self.classes) == 2 else outputs

    def predict(self, x: Matrix, threads: int) -> NDArray[Any]:
        if isinstance(self.machines, LinearMachines) and not self.pairwise:
            return self.classes.take(self.machines.winners(x, threads))
        winners = self._map_outputs(x, threads, lambda out: self._by_class(out).argmax(axis=1))
        return self.classes.take(winners)

    def top(self, x: Matrix, threads: int, count: int) -> NDArray[np.void]:
        return self._map_outputs(x, threads, lambda out: highest(self._by_class(out), count))

    def log_probabilities(self, x: Matrix, threads: int, calibration: Calibration) -> Floats:
        def calibrated(outputs: Floats) -> Floats:
            return calibration.log_probabilities(self._evidence(outputs), threads)

        if self.pairwise:
            return self._map_outputs(x, threads, calibrated)
        return calibrated(self.machines.scores(x, threads))

    def features(self, x: Matrix, threads: int) -> Floats:
        """What a calibration is fitted to: rows × classes × features."""
        return self._map_outputs(
            x, threads, lambda outputs: self._evidence(outputs).features().transpose(1, 2, 0)
        )

    def _map_outputs(
        self, x: Matrix, threads: int, function: Callable[[Floats], NDArray[Any]]
    ) -> NDArray[Any]:
        step = max(1, SCORES_AT_A_TIME // len(self.machines.intercepts))
        chunks = [
            function(self.machines.scores(x.rows(start, start + step), threads))
            for start in range(0, x.shape[0], step)
        ]
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def _by_class(self, outputs: Floats) -> Floats:
        return class_scores(outputs, len(self.classes), self.pairwise)

    def _evidence(self, outputs: Floats) -> Evidence:
        return evidence_of(outputs, len(self.classes), self.pairwise)


def highest(scores: Floats, count: int) -> NDArray[np.void]:
    """Rows × count of the "position" and "value" of the highest scores, in falling order."""
    count = min(count, scores.shape[1])
    best = np.argpartition(-scores, count - 1, axis=1)[:, :count]
    # Of tied classes, the one that is predicted must come first.
    winners = scores.argmax(axis=1)
    lacks_winner = (best != winners[:, None]).all(axis=1)
    best[lacks_winner, 0] = winners[lacks_winner]
    best.sort(axis=1)
    order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
    top = np.empty(best.shape, [("position", np.intp), ("value", np.float64)])
    top["position"] = np.take_along_axis(best, order, 1)
    top["value"] = np.take_along_axis(scores, top["position"], 1)
    return top


def output_count(classes: int, pairwise: bool) -> int:
    return classes * (classes - 1) // 2 if pairwise or classes == 2 else classes


def class_scores(outputs: Floats, classes: int, pairwise: bool) -> Floats:
    if classes == 2:
        scores = np.zeros((len(outputs), 2), outputs.dtype)
        scores[:, 1] = outputs[:, 0]
        return scores
    return base.votes(outputs, classes) if pairwise else outputs


def evidence_of(outputs: Floats, classes: int, pairwise: bool) -> Evidence:
    scores = class_scores(outputs, classes, pairwise)
    if not pairwise:
        return Evidence(scores, scores, are_votes=False)
    worst, start = np.full_like(scores, np.inf), 0
    for first in range(classes - 1):
        later = worst[:, first + 1 :]
        own = outputs[:, start : start + later.shape[1]]
        np.minimum(later, -own, out=later)
        np.minimum(worst[:, first], own.min(axis=1), out=worst[:, first])
        start += later.shape[1]
    return Evidence(scores, worst, are_votes=True)
