"""Fitting the probabilities of one class a row to the scores of held-out rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.models.calibration import SLOPES, Calibration

MAX_SCORES = 2_000_000
USUAL_SLOPE = 2.0  # of the log odds against the margin
OFFSET_SPREAD = 0.3  # of the classes, in log odds


def calibrate(
    features: Floats,
    labels: NDArray[np.integer],
    weights: Floats,
    is_possible: NDArray[np.bool_],
    tilts: Floats | None = None,
) -> Calibration:
    """From held-out rows × classes × features. The rows' classes must be possible.

    With `tilts`, each class gets an offset, near a fitted combination of its row of them.
    """
    positions = (np.cumsum(is_possible) - 1)[labels]
    table = features if is_possible.all() else features[:, is_possible]
    factors, offsets = _best_factors(table, positions, weights / weights.mean(), tilts)
    return Calibration(factors, is_possible, None if tilts is None else offsets.clip(-100, 100))


def usual_calibration(is_possible: NDArray[np.bool_]) -> Calibration:
    """For when no row can be held out."""
    return Calibration(np.array([USUAL_SLOPE] * SLOPES + [0]), is_possible)


def _best_factors(
    features: Floats, labels: NDArray[np.intp], weights: Floats, tilts: Floats | None
) -> tuple[Floats, Floats]:
    """Maximise the likelihood, with weak priors for a single temperature and for doubt."""
    from scipy.optimize import minimize

    rows, classes, count = features.shape
    slopes = slice(SLOPES)
    # As in Platt's method, a label is not quite certain, so that no factor runs off.
    doubt = 1 / (rows + 2)
    targets = (1 - doubt) * features[np.arange(rows), labels] + doubt * features.mean(axis=1)
    observed = np.einsum("i,if->f", weights, targets)
    totals = (1 - doubt) * np.bincount(labels, weights, classes) + doubt * weights.sum() / classes
    by_feature = np.ascontiguousarray(features.transpose(2, 1, 0)).reshape(count, -1)
    # The offsets are this basis times parameters whose prior is standard normal.
    basis: Any = sparse.csr_array((classes, 0))
    if tilts is not None:
        centred = sparse.csr_array(tilts - tilts.mean(axis=0))
        basis = sparse.hstack([centred, OFFSET_SPREAD * sparse.eye_array(classes, format="csr")])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        factors, others = np.split(parameters, [count])
        offsets = basis @ others
        logits = np.einsum("f,fi->i", factors, by_feature).reshape(classes, rows)
        logits += offsets[:, None]
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        sums = odds.sum(axis=0)
        odds *= weights / sums
        expected = np.einsum("fi,i->f", by_feature, odds.ravel())
        unevenness = np.zeros(count)
        unevenness[slopes] = factors[slopes] - factors[slopes].mean()
        value = (weights * (top + np.log(sums))).sum() - observed @ factors - totals @ offsets
        of_others = (odds.sum(axis=1) - totals) @ basis + others
        gradient = np.append(expected - observed + unevenness, of_others)
        return value + (unevenness @ unevenness + others @ others) / 2, gradient

    start = np.append(np.full(count, 0.1), np.zeros(basis.shape[1]))
    start[slopes] = USUAL_SLOPE
    bounds = [(1e-3, 1e3)] * count + [(-np.inf, np.inf)] * basis.shape[1]
    # Unlike L-BFGS-B and @, this and einsum leave no BLAS threads spinning beside the next fit.
    options: Any = {"ftol": 1e-2, "maxfun": 200}
    best = minimize(loss, start, jac=True, method="TNC", bounds=bounds, options=options).x
    return best[:count], basis @ best[count:]
