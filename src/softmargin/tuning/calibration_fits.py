"""The extra fits of `probability=True`, which give held-out scores to calibrate on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.models.calibration import Calibration
from softmargin.models.decisions import ManyLabels, OneLabel
from softmargin.models.model import map_matrix
from softmargin.models.trees import Machines
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit
from softmargin.training.supervision import Supervisor
from softmargin.tuning.calibration import MAX_SCORES, calibrate, usual_calibration
from softmargin.tuning.calibration_rows import class_folds, label_set_fold
from softmargin.tuning.label_calibration import calibrate_labels

MAX_LABEL_SCORES = 20_000_000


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
