"""Fitting a calibration to the scores of rows that were held out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Matrix
from softmargin.models.calibration import SLOPES, Calibration
from softmargin.models.decisions import OneLabel
from softmargin.models.machines import Machines
from softmargin.models.model import map_matrix
from softmargin.training.data import TrainingRows
from softmargin.training.supervision import Supervisor

ENOUGH_ROWS = 1000  # held out, for so few factors
MAX_SCORES = 2_000_000
USUAL_SLOPE = 2.0  # of the log odds against the margin


def fit_calibration(
    data: TrainingRows,
    train: Callable[[TrainingRows, Supervisor], tuple[Machines, OneLabel]],
    supervisor: Supervisor,
    seed: int,
) -> Calibration:
    """Train without some rows, once or twice, and fit to how those rows are scored."""
    folds = list(_held_out_rows(data, seed))
    if not folds:
        return usual_calibration(data.has_rows)
    features = []
    for number, rows in enumerate(folds):
        # One part of the time is left for the fit on all rows.
        stage = supervisor.for_stage(1 / (len(folds) - number + 1))
        machines, decision = train(_without(data, rows), stage)
        held_out = Matrix.of(data.x.array()[rows])
        features.append(
            map_matrix(machines, partial(_features, decision), held_out, supervisor.threads)
        )
    rows = np.concatenate(folds)
    # Class weights tilt the boundary, but say nothing of how often a class occurs.
    weights = data.sample_weights[rows]
    return calibrate(np.concatenate(features), data.labels[rows], weights, data.has_rows)


def calibrate(
    features: Floats, labels: NDArray[np.integer], weights: Floats, is_possible: NDArray[np.bool_]
) -> Calibration:
    """From held-out rows × classes × features. The rows' classes must be possible."""
    positions = (np.cumsum(is_possible) - 1)[labels]
    table = features if is_possible.all() else features[:, is_possible]
    return Calibration(_best_factors(table, positions, weights / weights.mean()), is_possible)


def usual_calibration(is_possible: NDArray[np.bool_]) -> Calibration:
    """For when no row can be held out."""
    return Calibration(np.array([USUAL_SLOPE] * SLOPES + [0]), is_possible)


def _features(decision: OneLabel, outputs: Floats) -> Floats:
    """Rows × classes × features."""
    return decision.evidence(outputs).features().transpose(1, 2, 0)


def _held_out_rows(data: TrainingRows, seed: int) -> Iterator[NDArray[np.intp]]:
    """A fifth of each class, or where that is too few, a third of each twice over."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(data.weights))
    rows = rows[np.argsort(data.labels[rows], kind="stable")]
    # A lone example must stay in training.
    rows = rows[np.bincount(data.labels[rows])[data.labels[rows]] > 1]
    if len(rows) >= 5 * ENOUGH_ROWS:
        yield np.sort(rows[:: max(5, len(rows) * len(data.classes) // MAX_SCORES)])
    else:
        yield from (np.sort(rows[fold::3]) for fold in range(min(2, len(rows))))


def _without(data: TrainingRows, rows: NDArray[np.intp]) -> TrainingRows:
    """Each class keeps its total weight, so that C and ν keep their meaning."""
    weights = data.sample_weights.copy()
    weights[rows] = 0
    before, after = (np.bincount(data.labels, w) for w in (data.sample_weights, weights))
    growth = before / np.where(after > 0, after, 1)
    return replace(data, sample_weights=weights * growth[data.labels])


def _best_factors(features: Floats, labels: NDArray[np.intp], weights: Floats) -> Floats:
    """Maximise the likelihood, with weak priors for a single temperature and for doubt."""
    from scipy.optimize import minimize

    rows, classes, count = features.shape
    slopes = slice(SLOPES)
    # As in Platt's method, a label is not quite certain, so that no factor runs off.
    doubt = 1 / (rows + 2)
    targets = (1 - doubt) * features[np.arange(rows), labels] + doubt * features.mean(axis=1)
    observed = np.einsum("i,if->f", weights, targets)
    by_feature = np.ascontiguousarray(features.transpose(2, 1, 0)).reshape(count, -1)

    def loss(factors: Floats) -> tuple[float, Floats]:
        logits = np.einsum("f,fi->i", factors, by_feature).reshape(classes, rows)
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        totals = odds.sum(axis=0)
        expected = np.einsum("fi,i->f", by_feature, (odds * (weights / totals)).ravel())
        unevenness = np.zeros(count)
        unevenness[slopes] = factors[slopes] - factors[slopes].mean()
        value = (weights * (top + np.log(totals))).sum() - observed @ factors
        return value + unevenness @ unevenness / 2, expected - observed + unevenness

    start = np.full(count, 0.1)
    start[slopes] = USUAL_SLOPE
    bounds = [(1e-3, 1e3)] * count
    # Unlike L-BFGS-B and @, this and einsum leave no BLAS threads spinning beside the next fit.
    best = minimize(loss, start, jac=True, method="TNC", bounds=bounds, options={"ftol": 1e-2})
    return np.asarray(best.x)
