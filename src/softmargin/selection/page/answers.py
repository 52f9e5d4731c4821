"""Charts of the test rows' answers."""

from typing import Any

import numpy as np

from softmargin._core.arguments import Floats, Longs
from softmargin.selection.findings import Answers, Ranking
from softmargin.selection.page.charts import Axis, Chart, Mark
from softmargin.selection.page.formats import percent

MAX_DOTS, CURVE_POINTS = 2000, 200
MAX_BINS, MIN_ROWS_IN_A_BIN = 10, 20
QUOTED_COVERAGES, QUOTED_RECALLS = (0.5, 0.8), (0.5, 0.9)
ALL_SHARES = np.array([0.0, 1.0])


def confidence_charts(answers: Answers) -> list[Chart]:
    ranking = answers.top_labels
    if answers.confidence is not None:
        ranking = Ranking(answers.confidence, answers.truth == answers.predicted)
    if ranking is None or len(ranking.sureness) < MIN_ROWS_IN_A_BIN:
        return []
    sureness, hits = _surest_first(ranking)
    if answers.top_labels:
        # Most of them are improbable, so groups of equal size would say little of the rest.
        groups = np.minimum(sureness * MAX_BINS, MAX_BINS - 1).astype(np.intp)
        return [_reliability(sureness, hits, groups, "labels, from each row's five likeliest")]
    bins = min(MAX_BINS, len(hits) // MIN_ROWS_IN_A_BIN)
    # Equally sure rows share a bin, or their order would decide its share of hits.
    groups = np.searchsorted(np.quantile(sureness, np.arange(1, bins) / bins), sureness)
    return [_precision(sureness, hits), _reliability(sureness, hits, groups, "rows")]


def recall_charts(answers: Answers) -> list[tuple[Any, Chart]]:
    return [(label, _recall(*_surest_first(own))) for label, own in answers.rare_classes.items()]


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
    mark = _mark_for(len(shown))
    return Chart(across, up, coverages[shown], precisions[shown], mark, caption, has_diagonal=False)


def _recall(sureness: Floats, hits: Floats) -> Chart:
    cuts = np.flatnonzero(np.diff(sureness, append=-np.inf))
    found = hits.cumsum()[cuts]
    recalls, precisions = found / found[-1], found / (cuts + 1)
    caption = " ".join(
        f"To find {recalls[at]:.0%} of its {found[-1]:,.0f} rows, {percent(precisions[at])} of "
        "the flagged rows are right."
        for at in np.unique(np.searchsorted(recalls, QUOTED_RECALLS))
    )
    shown = np.unique(np.searchsorted(recalls, np.linspace(0, 1, CURVE_POINTS)))
    across = Axis.over("Recall", ALL_SHARES, are_shares=True)
    up, mark = across._replace(title="Precision"), _mark_for(len(shown))
    return Chart(across, up, recalls[shown], precisions[shown], mark, caption, has_diagonal=False)


def _surest_first(ranking: Ranking) -> tuple[Floats, Floats]:
    order = np.argsort(-ranking.sureness)
    return ranking.sureness[order], ranking.is_true[order].astype(np.float64)


def _mark_for(points: int) -> Mark:
    return "line" if points > 1 else "dots"


def _reliability(sureness: Floats, hits: Floats, groups: Longs, things: str) -> Chart:
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    claimed, actual = (np.bincount(places, amounts) / sizes for amounts in (sureness, hits))
    axis = Axis.over("Probability given", ALL_SHARES, are_shares=True)
    caption = (
        f"Each dot is a group of similarly sure {things}. On the dashed line the probabilities "
        "are true to life; below it the model is too sure."
    )
    up = axis._replace(title="Right answers")
    return Chart(axis, up, claimed, actual, "dots", caption, has_diagonal=True)
