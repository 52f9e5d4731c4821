"""Finding the training rows that are likely to be mislabelled."""

import numpy as np

from softmargin._core.arguments import Longs, Matrix
from softmargin.data.matrices import row_range
from softmargin.models.outputs import scores_at_a_time
from softmargin.training.data import TrainingRows
from softmargin.training.kernel import KernelFit
from softmargin.training.linear import LinearFit
from softmargin.tuning.tasks import NO_ISSUES, LabelIssues, Regression, Task

MAX_ISSUES, MAX_SCORES_FOR_ISSUES = 1000, 50_000_000


def find_label_issues(
    fit: LinearFit | KernelFit,
    data: TrainingRows,
    task: Task,
    rows: Longs,
    has_unit_rows: bool,
    threads: int,
) -> LabelIssues:
    """The rows whose labels lose by most.

    A model of text nearly fits every row, so each row's own pull is taken away first. For a row
    of length 1, that is its dual variables.
    """
    if isinstance(task, Regression):
        return NO_ISSUES
    x, duals = data.x, fit.duals.transposed().array() if has_unit_rows else None
    if duals is not None and len(rows) * task.outputs > MAX_SCORES_FOR_ISSUES:
        # A label that loses badly has its own machine and a rival's pulling hard on it.
        pulls = (duals.max(axis=1) - duals.min(axis=1)).toarray().ravel()
        kept = np.sort(np.argsort(-pulls, kind="stable")[: 20 * MAX_ISSUES])
        x, duals, rows = Matrix.of(x.array()[kept]), duals[kept], rows[kept]
    step, parts = max(1, scores_at_a_time() // task.outputs), []
    for start in range(0, len(rows), step):
        outputs = fit.machines.scores(x.rows(start, start + step), threads)
        if duals is not None:
            outputs -= row_range(duals, start, start + step).toarray()
        parts.append(task.label_issues(outputs, rows[start : start + step]))
    label_issues = LabelIssues(*map(np.concatenate, zip(*parts, strict=True)))
    if has_unit_rows and x.offsets is not None:
        label_issues.margins[np.diff(x.offsets) == 0] = np.inf  # An empty text contradicts nothing.
    worst = np.argsort(label_issues.margins, kind="stable")[:MAX_ISSUES]
    worst = worst[label_issues.margins[worst] < 0]
    return LabelIssues._make(column[worst] for column in label_issues)
