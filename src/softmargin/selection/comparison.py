"""Two models on the same rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from softmargin._core.arguments import Floats, Longs
from softmargin.data.labels import Targets, aligned, flatten
from softmargin.selection.classes import Tally
from softmargin.selection.findings import Answers
from softmargin.selection.scoring import QUANTILE, Loss, losses_by_row

SAME_ESTIMATE = 1e-6  # of the targets' standard deviation


class Difference(NamedTuple):
    """The second model's figure less the first's."""

    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Comparison:
    loss: Difference
    gains: Floats  # by row: how much lower the second's loss is
    changed: Longs  # the rows whose answers differ, from the second's worst to its best


def compare(first: Answers, second: Answers, loss: Loss) -> Comparison:
    """Most rows are right or wrong under both, so pairing them makes the interval much narrower."""
    before, after = (losses_by_row(loss, own.truth, own.predicted) for own in (first, second))
    interval: tuple[float, float] | None
    if loss == "zero_one":
        interval, is_changed = (
            _paired_rates(after - before),
            _differ(first.predicted, second.predicted),
        )
    else:
        interval = _paired_means(after - before)
        is_changed = np.abs(first.predicted - second.predicted) > SAME_ESTIMATE * first.truth.std()
    changed = np.flatnonzero(is_changed)
    changed = changed[np.argsort((before - after)[changed], kind="stable")]
    return Comparison(Difference(float((after - before).mean()), interval), before - after, changed)


def compare_f1(first: Answers, second: Answers, *, is_macro: bool) -> Difference:
    """F1 is no mean over rows, so each row stands for its influence on it."""
    before, after = (_f1_parts(own, is_macro=is_macro) for own in (first, second))
    return Difference(float((after - before).mean()), _paired_means(after - before))


def _f1_parts(answers: Answers, *, is_macro: bool) -> Floats:
    """Their mean is the F1."""
    tally = Tally(answers.truth, flatten(answers.predicted), None, None)
    hits: Any
    sizes: Any
    hits, sizes = tally.is_true * tally.is_given, tally.is_true + tally.is_given
    if not is_macro:
        hits, sizes = (own.sum(axis=1)[:, None] for own in (hits, sizes))
    totals = np.maximum(sizes.sum(axis=0), 1)
    f1 = 2 * hits.sum(axis=0) / totals
    influences = hits @ (2 / totals) - sizes @ (f1 / totals)
    return np.asarray(f1.mean() + len(influences) / len(totals) * influences)


def _differ(first: Targets, second: Targets) -> np.ndarray:
    """Two models may spell one label in two ways."""
    labels = np.array(list(set(flatten(first)[1].tolist())), object)
    return np.asarray(first != (aligned(second, labels) if len(labels) else second), bool)


def _paired_rates(differences: Floats) -> tuple[float, float]:
    """Bonett and Price's (2012) interval, which adds a row to each kind of disagreement."""
    rows = len(differences) + 2
    worse, better = ((np.count_nonzero(differences == sign) + 1) / rows for sign in (1, -1))
    reach = special.ndtri(QUANTILE) * np.sqrt((worse + better - (worse - better) ** 2) / rows)
    return max(float(worse - better - reach), -1.0), min(float(worse - better + reach), 1.0)


def _paired_means(differences: Floats) -> tuple[float, float] | None:
    if (rows := len(differences)) < 2:
        return None
    reach = special.stdtrit(rows - 1, QUANTILE) * differences.std(ddof=1) / np.sqrt(rows)
    return float(differences.mean() - reach), float(differences.mean() + reach)
