"""Where to cut scores for the best F1, judged on rows that were held out."""

from typing import Any

import numpy as np

from softmargin._core.arguments import Floats, Integers
from softmargin.models.decisions import Marks
from softmargin.models.metrics import f1
from softmargin.training.multiclass import NEVER

LOWEST_THRESHOLD = -0.95  # Most negatives lie at the margin, −1.
ENOUGH_POSITIVES = 10  # at which a label's own threshold counts as much as the common one
CONTENDERS = 5  # of a row's classes, which a shift could make win
TURNING_POINTS = 40
SMOOTHING = 0.75  # the part of a row's truth that its probabilities stand in for


def best_thresholds(
    outputs: Floats, truth: Marks, weights: Floats, needs_one: bool, *, by_label: bool
) -> Floats:
    """One threshold for the best micro-F1, or each label's own for its F1, drawn towards that."""
    scores = outputs.copy()
    if needs_one:
        scores[np.arange(len(scores)), scores.argmax(axis=1)] = np.inf
    cells = np.broadcast_to(weights[:, None], scores.shape)
    if not by_label:
        return np.full(scores.shape[1], _drawn(_best_cut(scores, truth, cells), 0, truth.sum()))
    own = np.array([_best_cut(*label) for label in zip(scores.T, truth.T, cells.T, strict=True)])
    is_seen = truth.any(axis=0)
    common = _drawn(own[is_seen].mean(), 0, truth.sum()) if is_seen.any() else 0
    return _drawn(own, common, truth.sum(axis=0))


def _drawn(own: Floats | float, common: Floats | float, positives: Any) -> Floats:
    return np.asarray(common + (own - common) * positives / (positives + ENOUGH_POSITIVES))


def _best_cut(scores: Floats, truth: Marks, weights: Floats) -> float:
    is_candidate = scores > LOWEST_THRESHOLD
    order = np.argsort(-scores[is_candidate])
    ranked, amounts = scores[is_candidate][order], weights[is_candidate][order]
    hits = np.cumsum(amounts * truth[is_candidate][order])
    merits = f1(hits, amounts.cumsum() + weights[truth].sum())
    following = np.append(ranked[1:], LOWEST_THRESHOLD)
    merits[ranked == following[: len(ranked)]] = 0  # No cut parts equal scores.
    if not merits.any():
        return 0.0
    low, high = following[merits.argmax()], ranked[merits.argmax()]
    return float((low + min(high, max(low, 0) + 0.1)) / 2)


def best_shifts(
    scores: Floats, labels: Integers, weights: Floats, shares: Floats, chances: Floats | None = None
) -> Floats:
    """What to add to each class's score for the best macro-F1.

    The shifts are one multiple of −log(share), which for two classes is any threshold. A few rare
    rows give a ragged curve. Their classes' calibrated `chances` smooth it, if they are given.
    """
    rarity = -np.log(np.maximum(shares, shares[shares > 0].min()))
    rarity -= rarity.min()
    count, rows = len(shares), np.arange(len(scores))
    contenders = np.argpartition(-scores, min(CONTENDERS, count) - 1, axis=1)[:, :CONTENDERS]
    tops, rarities = np.take_along_axis(scores, contenders, 1), rarity[contenders]
    credits = 1.0 * (contenders == labels[:, None])
    actual = np.bincount(labels, weights, count + 1)[:count]
    multiples = _turning_points(scores, labels, weights, rarity)
    if chances is not None:
        known = weights * (labels < count)
        credits += SMOOTHING * (np.take_along_axis(chances, contenders, 1) - credits)
        credits *= (labels < count)[:, None]
        actual += SMOOTHING * (np.einsum("i,ik->k", known, chances) - actual)

    def merit(multiple: float) -> float:
        best = (tops + multiple * rarities).argmax(axis=1)
        guesses = contenders[rows, best]
        hits = np.bincount(guesses, weights * credits[rows, best], count)
        return float(f1(hits, actual + np.bincount(guesses, weights, count)).sum())

    return np.asarray(max(sorted([0, *multiples], key=abs), key=merit) * rarity)


def _turning_points(scores: Floats, labels: Integers, weights: Floats, rarity: Floats) -> Floats:
    """Multiples of the rarities, spread as those are at which rare rows beat their best rivals."""
    rows = np.flatnonzero(labels < len(rarity))
    own, others = labels[rows], scores[rows]
    others[np.arange(len(rows)), own] = -np.inf
    leads, advantages = (
        scores[rows, own] - others.max(axis=1),
        rarity[own] - rarity[others.argmax(1)],
    )
    is_rarer = (advantages > 0) & (np.abs(leads) < -NEVER / 2)
    if not is_rarer.any():
        return np.zeros(0)
    influence = (advantages * weights[rows] / np.bincount(own, weights[rows])[own])[is_rarer]
    levels = np.linspace(0.02, 1, TURNING_POINTS)
    points = np.quantile(
        -leads[is_rarer] / advantages[is_rarer], levels, weights=influence, method="inverted_cdf"
    )
    points = np.unique(np.append(points, 0))
    gaps = np.diff(points, append=points[-1] + np.ptp(points) / len(points))
    return np.append(points + gaps / 100, points + gaps / 2)  # just past a row, and between two
