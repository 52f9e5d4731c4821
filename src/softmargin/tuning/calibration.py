"""Fitting a calibration to the scores of rows that were held out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.models.calibration import SLOPES, Calibration
from softmargin.models.decisions import LABEL_KNOTS, ManyLabels, Marks, OneLabel
from softmargin.models.model import map_matrix
from softmargin.models.outputs import scores_at_a_time
from softmargin.models.trees import Machines
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit
from softmargin.training.supervision import Supervisor
from softmargin.tuning.calibration_rows import class_folds, label_set_fold

MAX_SCORES, MAX_LABEL_SCORES = 2_000_000, 20_000_000
USUAL_SLOPE = 2.0  # of the log odds against the margin
LEAST_LABEL_SLOPE = 0.05  # so that labels keep their order
BEND_STIFFNESS = 0.02  # the precision of the prior that the slope does not change at a knot
OFFSET_SPREAD = 0.3  # of the classes, in log odds
BINS, BINNED_SCORES = 1600, 4


def fit_calibration(
    data: TrainingRows,
    train: Callable[[TrainingRows, Supervisor], tuple[Machines, OneLabel]],
    supervisor: Supervisor,
    seed: int,
) -> Calibration:
    """Train without some rows, once or twice, and fit to how those rows are scored."""
    folds = list(class_folds(data, seed, MAX_SCORES))
    if not folds:
        return usual_calibration(data.has_rows)
    features = []
    for number, rows in enumerate(folds):
        # One part of the time is left for the fit on all rows.
        stage = supervisor.for_stage(1 / (len(folds) - number + 1))
        machines, decision = train(_without(data, rows), stage)
        held_out = data.x.take(rows)
        features.append(
            map_matrix(machines, partial(_features, decision), held_out, supervisor.threads)
        )
    rows = np.concatenate(folds)
    # Class weights tilt the boundary, but say nothing of how often a class occurs.
    weights = data.sample_weights[rows]
    return calibrate(np.concatenate(features), data.labels[rows], weights, data.has_rows)


def fit_label_calibration(
    decision: ManyLabels,
    data: TrainingRows,
    train: Callable[[TrainingRows, Supervisor], LinearFit],
    supervisor: Supervisor,
    seed: int,
) -> ManyLabels:
    """Train without a fifth of the rows, and fit to how those are scored."""
    assert data.label_sets is not None
    rows = label_set_fold(data, seed, MAX_LABEL_SCORES // decision.outputs)
    outputs = np.zeros((0, decision.outputs))
    if len(rows):
        weights = data.sample_weights.copy()
        weights[rows] = 0
        fit = train(replace(data, sample_weights=weights), supervisor.for_stage(1 / 2))
        outputs = fit.machines.scores(data.x.take(rows), supervisor.threads)
    truth = data.label_sets.array().T.tocsr()[data.labels[rows]].astype(bool).toarray()
    weights = data.sample_weights[rows] / data.sample_weights[data.weights > 0].mean()
    return calibrate_labels(decision, outputs, truth, weights)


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


def calibrate_labels(
    decision: ManyLabels, outputs: Floats, truth: Marks, weights: Floats
) -> ManyLabels:
    """Fit the log odds of all labels together, with a weak prior that they are a usual line."""
    from scipy import optimize, special  # which take a quarter of a second to import

    # Bins let every score count, though nearly all are of labels that a row lacks.
    scores = np.linspace(-BINNED_SCORES, BINNED_SCORES, BINS + 1)
    counts, step = np.zeros(2 * len(scores)), 1 + scores_at_a_time() // (4 * outputs.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(outputs), step)):
        places = (outputs[rows].clip(scores[0], scores[-1]) - scores[0]) / (scores[1] - scores[0])
        bins = 2 * places.round().astype(np.intp) + truth[rows]
        counts += np.bincount(bins.ravel(), weights[rows].repeat(bins.shape[1]), len(counts))
    negatives, positives = counts.reshape(-1, 2).T
    edges = [-np.inf, *LABEL_KNOTS, np.inf]
    pieces = [scores.clip(low, high) - np.clip(0, low, high) for low, high in pairwise(edges)]
    design = np.stack([np.ones(len(scores)), *pieces])  # The offset is the log odds at 0.
    usual = np.array([0] + [USUAL_SLOPE] * len(pieces))
    changes = np.diff(np.eye(len(usual))[1:], axis=0)
    stiffness = np.eye(len(usual)) / 50 + BEND_STIFFNESS * changes.T @ changes

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logits, pull = np.einsum("p,pb->b", parameters, design), stiffness @ (parameters - usual)
        value = positives * special.log_expit(logits) + negatives * special.log_expit(-logits)
        residuals = (positives + negatives) * special.expit(logits) - positives
        gradient = np.einsum("pb,b->p", design, residuals) + pull
        return (parameters - usual) @ pull / 2 - value.sum(), gradient

    bounds = [(-1e3, 1e3)] + [(LEAST_LABEL_SLOPE, 1e3)] * len(pieces)
    options: Any = {"ftol": 1e-12, "maxcor": 20}  # The few high scores must count too.
    best = optimize.minimize(
        loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    bends = np.diff(best[1:])
    offset = best[0] - (-LABEL_KNOTS).clip(0) @ bends
    return replace(decision, slope=float(best[1]), offset=float(offset), bends=bends)


def usual_calibration(is_possible: NDArray[np.bool_]) -> Calibration:
    """For when no row can be held out."""
    return Calibration(np.array([USUAL_SLOPE] * SLOPES + [0]), is_possible)


def _features(decision: OneLabel, outputs: Floats) -> Floats:
    """Rows × classes × features."""
    return decision.evidence(outputs).features().transpose(1, 2, 0)


def _without(data: TrainingRows, rows: NDArray[np.intp]) -> TrainingRows:
    """Each class keeps its total weight, so that C and ν keep their meaning."""
    weights = data.sample_weights.copy()
    weights[rows] = 0
    before, after = (np.bincount(data.labels, w) for w in (data.sample_weights, weights))
    growth = before / np.where(after > 0, after, 1)
    return replace(data, sample_weights=weights * growth[data.labels])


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
