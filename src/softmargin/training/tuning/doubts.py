"""Finding the training rows that are likely to be mislabelled."""

import numpy as np

from softmargin._core.arguments import Longs, Matrix
from softmargin.models.classifier import SCORES_AT_A_TIME
from softmargin.models.inputs import row_range
from softmargin.training.data import TrainingRows
from softmargin.training.goals import NO_DOUBTS, Doubts, Estimation, Goal
from softmargin.training.kernel import KernelFit
from softmargin.training.linear import LinearFit

MOST_DOUBTS, MOST_SCORES_FOR_DOUBTS = 1000, 50_000_000


def doubtful_rows(
    fit: LinearFit | KernelFit,
    data: TrainingRows,
    goal: Goal,
    rows: Longs,
    has_unit_rows: bool,
    threads: int,
) -> Doubts:
    """The rows whose labels lose by most.

    A model of text nearly fits every row, so each row's own pull is taken away first. For a row
    of length 1, that is its dual variables.
    """
    if isinstance(goal, Estimation):
        return NO_DOUBTS
    x, duals = data.x, fit.duals.transposed().array() if has_unit_rows else None
    if duals is not None and len(rows) * goal.outputs > MOST_SCORES_FOR_DOUBTS:
        # A label that loses badly has its own machine and a rival's pulling hard on it.
        pulls = (duals.max(axis=1) - duals.min(axis=1)).toarray().ravel()
        kept = np.sort(np.argsort(-pulls, kind="stable")[: 20 * MOST_DOUBTS])
        x, duals, rows = Matrix.of(x.array()[kept]), duals[kept], rows[kept]
    step, parts = max(1, SCORES_AT_A_TIME // goal.outputs), []
    for start in range(0, len(rows), step):
        outputs = fit.machines.scores(x.rows(start, start + step), threads)
        if duals is not None:
            outputs -= row_range(duals, start, start + step).toarray()
        parts.append(goal.doubts(outputs, rows[start : start + step]))
    doubts = Doubts(*map(np.concatenate, zip(*parts, strict=True)))
    if has_unit_rows and x.offsets is not None:
        doubts.margins[np.diff(x.offsets) == 0] = np.inf  # An empty text contradicts nothing.
    worst = np.argsort(doubts.margins, kind="stable")[:MOST_DOUBTS]
    worst = worst[doubts.margins[worst] < 0]
    return Doubts._make(column[worst] for column in doubts)
