"""Fitting the probabilities of several labels a row to the scores of held-out rows."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.models.decisions import LABEL_KNOTS, ManyLabels, Marks
from softmargin.models.outputs import scores_at_a_time
from softmargin.tuning.calibration import USUAL_SLOPE

LEAST_LABEL_SLOPE = 0.05  # so that labels keep their order
BEND_STIFFNESS = 0.02  # the precision of the prior that the slope does not change at a knot
BINS, BINNED_SCORES = 1600, 4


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
