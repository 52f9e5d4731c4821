"""The precision that each class can be trusted to reach above each probability.

Most classes have few validation answers, so they share a logistic model of whether an answer of
class k with log odds z is right:

    P(right) = σ(a + b·z + u_k),    u_k ~ N(0, CLASS_SPREAD²)

Above a cut, that model counts as PRIOR_ANSWERS answers beside the class's own. The assured
precision is DEVIATIONS standard errors under the resulting mean. The constants keep the promise on
the sets of benchmarks/test_decisions.py, at little cost in coverage.
"""

import numpy as np

from softmargin._core.arguments import Floats, Integers
from softmargin.models.decisions import ManyLabels, Marks, OneLabel
from softmargin.models.operating_points import ClassCurves, ValidationLabels
from softmargin.models.outputs import scores_at_a_time

STEP = 0.25
LOG_ODDS = np.arange(-3, 9, STEP)  # of the cuts
CLASS_SPREAD, PRIOR_ANSWERS, DEVIATIONS = 0.5, 20, 2
BORROWED_ANSWERS = 5  # which say how a class's probabilities spread if it has few of its own
FEW_ANSWERS, NEWTON_STEPS = 3, 15


def class_curves(
    decision: OneLabel | ManyLabels, outputs: Floats, truth: Marks, weights: Floats
) -> ClassCurves:
    labels = _validation_labels(decision, outputs, truth, weights)
    given = ValidationLabels._make(column[labels.is_given] for column in labels)
    assured = np.zeros((len(decision.classes), len(LOG_ODDS)))
    if len(given.classes):
        assured = _assured_precisions(given, len(decision.classes))
    return ClassCurves(labels, _logistic(LOG_ODDS), assured.astype(np.float32))


def _validation_labels(
    decision: OneLabel | ManyLabels, outputs: Floats, truth: Marks, weights: Floats
) -> ValidationLabels:
    marks = decision.marks(outputs)
    is_listed = marks | truth
    pieces = 1 + max(outputs.size, marks.size) // scores_at_a_time()
    chunks = zip(np.array_split(outputs, pieces), np.array_split(is_listed, pieces), strict=True)
    probabilities = np.concatenate([decision.probabilities(own)[at] for own, at in chunks])
    rows, classes = is_listed.nonzero()
    return ValidationLabels(
        classes.astype(np.int32),
        probabilities.astype(np.float64).clip(0, 1),
        weights[rows],
        truth[is_listed],
        marks[is_listed],
    )


def _assured_precisions(given: ValidationLabels, classes: int) -> Floats:
    """Classes × cuts."""
    probabilities = given.probabilities.clip(*_logistic(LOG_ODDS[[0, -1]] + [-STEP, STEP]))
    log_odds = np.log(probabilities / (1 - probabilities))
    # Unequal weights count as fewer answers.
    weights = given.weights * given.weights.sum() / np.square(given.weights).sum()
    intercepts, slope = _fit_rightness(given.classes, log_odds, given.is_true, weights, classes)

    bins = np.searchsorted(LOG_ODDS, log_odds, "right")  # Bin 0 is under the lowest cut.
    width = len(LOG_ODDS) + 1
    answers, hits = (
        np.bincount(given.classes * width + bins, own, classes * width).reshape(-1, width)[:, 1:]
        for own in (weights, weights * given.is_true)
    )
    spread = answers + BORROWED_ANSWERS * (answers.sum(axis=0) + 0.01) / weights.sum()
    rates = _logistic(intercepts[:, None] + slope * (LOG_ODDS + STEP / 2))
    expected = _from_above(spread * rates) / _from_above(spread)
    prior = min(PRIOR_ANSWERS, weights.sum() / 2)
    counts = _from_above(answers) + prior
    means = np.minimum((_from_above(hits) + prior * expected) / counts, 1)
    assured = means - DEVIATIONS * np.sqrt(means * (1 - means) / counts)

    # Sure answers must not carry along others that are mostly wrong.
    at_cut = np.minimum(_logistic(intercepts[:, None] + slope * LOG_ODDS), _logistic(LOG_ODDS))
    is_mostly_wrong = at_cut < 0.5
    is_mostly_wrong[:, 1:] |= is_mostly_wrong[:, :-1]  # for the interpolation between two cuts
    assured = np.where(is_mostly_wrong, np.minimum(assured, np.minimum(at_cut, 0.5)), assured)
    # Nothing is known of answers less sure than validation's, so they must be sure enough alone.
    is_untried = np.bincount(bins, minlength=width).cumsum()[1:] < FEW_ANSWERS
    assured = np.where(is_untried, np.minimum(assured, _logistic(LOG_ODDS)), assured)
    return np.maximum.accumulate(assured.clip(0, 1), axis=1)


def _fit_rightness(
    classes: Integers, log_odds: Floats, is_right: Marks, weights: Floats, count: int
) -> tuple[Floats, float]:
    """Each a + u_k, and b. Weak priors say that the probabilities are true: a = 0 and b = 1."""
    design = np.stack([np.ones(len(classes)), log_odds])
    prior, stiffness = np.array([0.0, 1.0]), np.array([1.0, 4.0])
    common, own = prior.copy(), np.zeros(count)

    def residuals_and_curvatures() -> tuple[Floats, Floats]:
        rates = _logistic(common[0] + common[1] * log_odds + own[classes])
        return weights * (is_right - rates), weights * rates * (1 - rates)

    for _ in range(NEWTON_STEPS):
        residuals, curvatures = residuals_and_curvatures()
        hessian = np.einsum("ai,bi,i->ab", design, design, curvatures) + np.diag(stiffness)
        gradient = np.einsum("ai,i->a", design, residuals) - stiffness * (common - prior)
        step = np.linalg.solve(hessian, gradient)
        common += step / max(1, np.abs(step * [1, 4]).max())
        residuals, curvatures = residuals_and_curvatures()
        gradient = np.bincount(classes, residuals, count) - own / CLASS_SPREAD**2
        own += (gradient / (np.bincount(classes, curvatures, count) + CLASS_SPREAD**-2)).clip(-1, 1)
    return common[0] + own, float(common[1])


def _from_above(amounts: Floats) -> Floats:
    return amounts[:, ::-1].cumsum(axis=1)[:, ::-1]


def _logistic(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))
