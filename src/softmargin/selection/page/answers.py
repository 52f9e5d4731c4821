"""Charts of the test rows' answers."""

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.selection.findings import Answers
from softmargin.selection.page.charts import Axis, Chart, Mark
from softmargin.selection.page.formats import percent

MAX_DOTS, CURVE_POINTS = 2000, 200
MAX_BINS, MIN_ROWS_IN_A_BIN = 10, 20
QUOTED_COVERAGES = (0.5, 0.8)
ALL_SHARES = np.array([0.0, 1.0])


def confidence_charts(answers: Answers) -> list[Chart]:
    if answers.confidence is None or len(answers.confidence) < MIN_ROWS_IN_A_BIN:
        return []
    order = np.argsort(-answers.confidence)
    sureness, hits = answers.confidence[order], (answers.truth == answers.predicted)[order] * 1.0
    return [_precision(sureness, hits), _reliability(sureness, hits)]


def estimates_chart(answers: Answers) -> Chart:
    rows = len(answers.truth)
    shown = np.random.default_rng(0).permutation(rows)[:MAX_DOTS]
    pairs = np.array([answers.truth[shown], answers.predicted[shown]], np.float64)
    axis = Axis.over("Actual", pairs)
    caption = "A dot on the dashed line is exactly right."
    if rows > MAX_DOTS:
        caption += f" These are {MAX_DOTS:,} of the {rows:,} rows, drawn at random."
    up = axis._replace(title="Predicted")
    return Chart(axis, up, pairs[0], pairs[1], "cloud", caption, has_diagonal=True)


def _precision(sureness: Floats, hits: Floats) -> Chart:
    """The surest row is first."""
    rows = len(hits)
    # A threshold takes all equally sure rows or none.
    cuts = np.flatnonzero(np.diff(sureness, append=-np.inf))
    coverages, precisions = (cuts + 1) / rows, hits.cumsum()[cuts] / (cuts + 1)
    quoted = np.unique(np.searchsorted(coverages, QUOTED_COVERAGES))
    caption = " ".join(
        f"The surest {coverages[at]:.0%} (from a probability of {percent(sureness[cuts[at]])}) "
        f"are {percent(precisions[at])} right."
        for at in quoted
    )
    start = max(0.02, MIN_ROWS_IN_A_BIN / 2 / rows)  # Fewer rows would show only noise.
    shown = np.unique(np.searchsorted(coverages, np.linspace(start, 1, CURVE_POINTS)))
    across = Axis.over("Rows answered, surest first", ALL_SHARES, are_shares=True)
    up = Axis.over("Right answers", np.append(precisions[shown], 1), are_shares=True)
    mark: Mark = "line" if len(shown) > 1 else "dots"
    return Chart(across, up, coverages[shown], precisions[shown], mark, caption, has_diagonal=False)


def _reliability(sureness: Floats, hits: Floats) -> Chart:
    bins = min(MAX_BINS, len(hits) // MIN_ROWS_IN_A_BIN)
    # Equally sure rows share a bin, or their order would decide its share of hits.
    edges = np.quantile(sureness, np.arange(1, bins) / bins)
    _, places, sizes = np.unique(
        np.searchsorted(edges, sureness), return_inverse=True, return_counts=True
    )
    claimed, actual = (np.bincount(places, amounts) / sizes for amounts in (sureness, hits))
    axis = Axis.over("Probability given", ALL_SHARES, are_shares=True)
    caption = (
        "Each dot is a group of similarly sure rows. On the dashed line the probabilities are "
        "true to life; below it the model is too sure."
    )
    up = axis._replace(title="Right answers")
    return Chart(axis, up, claimed, actual, "dots", caption, has_diagonal=True)
