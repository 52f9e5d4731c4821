"""Where to cut scores and probabilities, judged on rows that were held out."""

from typing import Any

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.models.decisions import Marks, PrecisionCurve
from softmargin.models.metrics import f1, wilson_interval
from softmargin.tuning.calibration import MAX_SCORES, USUAL_SLOPE

LOWEST_THRESHOLD = -0.95  # Most negatives lie at the margin, −1.
ENOUGH_POSITIVES = 10  # at which a label's own threshold counts as much as the common one
CURVE_POINTS = 1000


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


def best_logistic(outputs: Floats, truth: Marks, weights: Floats) -> tuple[float, float]:
    """Platt's slope and offset for all labels together, with a weak prior for the usual ones."""
    from scipy import optimize, special  # which take a quarter of a second to import

    step = 1 + outputs.size // MAX_SCORES
    scores, truth = outputs[::step].ravel(), truth[::step]
    amounts = np.repeat(weights[::step], outputs.shape[1])
    signs, prior = 2 * truth.ravel() - 1, np.array([USUAL_SLOPE, 0])

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        margins = signs * (parameters[0] * scores + parameters[1])
        slopes = -amounts * signs * special.expit(-margins)
        loss = (
            np.square(parameters - prior).sum() / 2 - (amounts * special.log_expit(margins)).sum()
        )
        return loss, np.array([(slopes * scores).sum(), slopes.sum()]) + parameters - prior

    slope, offset = optimize.minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B").x
    return max(float(slope), 1e-3), float(offset)


def precision_curve(probabilities: Floats, is_right: Marks, weights: Floats) -> PrecisionCurve:
    """From the labels that were given, each with its probability and its row's weight."""
    order = np.argsort(-probabilities, kind="stable")
    ranked, amounts = probabilities[order], weights[order]
    ends = np.flatnonzero(np.diff(ranked, append=-1))
    ends = ends[::-1][:: 1 + len(ends) // CURVE_POINTS][::-1]
    totals = amounts.cumsum()[ends]
    precisions = np.cumsum(amounts * is_right[order])[ends] / totals
    n = totals**2 / np.cumsum(amounts**2)[ends]
    assured, _ = wilson_interval(precisions, n, deviations=1)
    return PrecisionCurve(ranked[ends], precisions, totals / (amounts.sum() or 1), assured)
