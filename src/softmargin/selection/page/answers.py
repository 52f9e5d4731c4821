"""Charts of the test rows' answers."""

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.selection.findings import Answers
from softmargin.selection.page.charts import Axis, Mark, chart
from softmargin.selection.page.markup import percent, section

MAX_DOTS, CURVE_POINTS = 2000, 200
MAX_BINS, MIN_ROWS_IN_A_BIN = 10, 20
QUOTED_COVERAGES = (0.5, 0.8)
ALL_SHARES = np.array([0.0, 1.0])


def confidence(answers: Answers) -> str:
    if answers.confidence is None or len(answers.confidence) < MIN_ROWS_IN_A_BIN:
        return ""
    order = np.argsort(-answers.confidence)
    sureness, hits = answers.confidence[order], (answers.truth == answers.predicted)[order] * 1.0
    return section(
        "How far to trust an answer",
        "Each answer comes with a probability. The less sure ones can be left to a person.",
        f'<div class="pair">{_precision(sureness, hits)}{_reliability(sureness, hits)}</div>',
    )


def estimates(answers: Answers) -> str:
    rows = len(answers.truth)
    shown = np.random.default_rng(0).permutation(rows)[:MAX_DOTS]
    pairs = np.array([answers.truth[shown], answers.predicted[shown]], np.float64)
    axis = Axis.over("Actual", pairs)
    caption = "A dot on the dashed line is exactly right."
    if rows > MAX_DOTS:
        caption += f" These are {MAX_DOTS:,} of the {rows:,} rows, drawn at random."
    up = axis._replace(title="Predicted")
    plot = chart(axis, up, pairs[0], pairs[1], "cloud", caption, diagonal=True)
    return section("Predicted against actual", "Each dot is a test row.", plot)


def _precision(sureness: Floats, hits: Floats) -> str:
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
    return chart(across, up, coverages[shown], precisions[shown], mark, caption, diagonal=False)


def _reliability(sureness: Floats, hits: Floats) -> str:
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
    return chart(axis, up, claimed, actual, "dots", caption, diagonal=True)
