"""How a classifier's outputs are laid out, and what they say of each class.

Two classes have one output, positive for the second. More have an output for each class, or, if
`pairwise`, for each of the pairs (0, 1), (0, 2), ..., positive for the first of the pair.
"""

import numpy as np
from numpy.typing import NDArray

from softmargin._core import base
from softmargin._core.arguments import Floats
from softmargin.models.calibration import Evidence
from softmargin.system.budget import memory_budget

SCORES_AT_A_TIME = 2**22
RANKED = np.dtype([("position", np.intp), ("value", np.float64)])


def scores_at_a_time() -> int:
    return min(SCORES_AT_A_TIME, 1 + memory_budget().score_count // 2)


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
    positions = np.take_along_axis(best, order, 1)
    return ranked(positions, np.take_along_axis(scores, positions, 1))


def ranked(positions: NDArray[np.integer], values: Floats) -> NDArray[np.void]:
    top = np.empty(positions.shape, RANKED)
    top["position"], top["value"] = positions, values
    return top


def output_count(classes: int, pairwise: bool) -> int:
    return classes * (classes - 1) // 2 if pairwise or classes == 2 else classes


def class_scores(outputs: Floats, classes: int, pairwise: bool) -> Floats:
    if classes == 2:
        scores = np.zeros((len(outputs), 2), outputs.dtype)
        scores[:, 1] = outputs[:, 0]
        return scores
    return base.votes(outputs, classes) if pairwise else outputs


def output_shifts(shifts: Floats, pairwise: bool) -> Floats:
    """What to add to the outputs, so that each class gains its shift against every other."""
    if len(shifts) == 2:
        return np.diff(shifts)
    if not pairwise:
        return shifts
    first, second = np.triu_indices(len(shifts), 1)
    return np.asarray(shifts[first] - shifts[second])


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
