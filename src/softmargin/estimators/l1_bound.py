"""The C at which an L1-penalised classifier gets its first non-zero weight.

While w = 0, a machine gives every row the same score. Write the labels as y ∈ {0, 1}, and let q be
that score on the same scale. The loss then has the slope −t Σᵢ (yᵢ − q) xᵢ in w, where t is C times
a factor of the loss. w stays 0 while no entry of the slope is larger than 1 in size.

A free intercept makes q the share p of positive rows. Without an intercept, q is ½. An intercept
that costs |b| / s leaves q at ½ up to t = 1 / (s n |p − ½|), and from there at 1 / (s n t) from p.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.data.matrices import checked_matrix
from softmargin.estimators import parameters as rules
from softmargin.estimators import validation

LOSS_FACTORS = {"squared_hinge": 4, "log": 1}
RULES = {"loss": rules.one_of(*LOSS_FACTORS)} | {
    name: rules.LINEAR[name] for name in ("fit_intercept", "intercept_scaling")
}


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float | None = None,
) -> float:
    """The largest C at which `LinearSVC` with ``penalty="l1"`` has only zeros in ``coef_``.

    Start a search over C just above it. It holds for one-against-all, with no weights on rows or
    classes. X and y are as in ``fit``.

    Parameters
    ----------
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        "log" gives the bound for logistic regression.
    fit_intercept : bool, default=True
        As in the model.
    intercept_scaling : float or None, default=None
        As in the model. None is a free intercept.
    """
    for name, value in zip(RULES, (loss, fit_intercept, intercept_scaling), strict=True):
        rules.check_parameter("l1_min_c", name, value, RULES[name])
    x = checked_matrix(validation.as_array(X), 1, distinct_columns=True)[0].array()
    x, rows = x.astype(np.float64, copy=False), x.shape[0]
    positives = _positive_rows(y, rows)
    means, sums = x.sum(axis=0) / rows, sparse.csr_array(positives @ x)
    intercept_cost = 1 / (intercept_scaling or math.inf) if fit_intercept else math.inf
    least = min(
        _first_weight(sums[[machine]].toarray()[0], means, count, rows, intercept_cost)
        for machine, count in enumerate(positives.sum(axis=1))
    )
    if math.isinf(least):
        raise ValueError(
            "Ill-posed l1_min_c calculation: no feature of X tells the classes apart, so every C "
            "gives zero weights."
        )
    return least / LOSS_FACTORS[loss]


def _positive_rows(y: Any, rows: int) -> Any:
    """A sparse 0/1 matrix of machines × rows."""
    if (marks := validation.label_matrix(y, rows)) is not None:
        return marks.T.astype(np.float64)
    classes, labels = validation.encoded_labels(y, rows)
    if len(classes) < 2:
        raise ValueError(f"l1_min_c needs at least 2 classes, but y has only {classes[0]}.")
    return sparse.csr_array((np.ones(rows), (labels, np.arange(rows))))


def _first_weight(
    positive_sums: Floats, means: Floats, positives: float, rows: int, intercept_cost: float
) -> float:
    """The least t at which one machine's slope reaches 1."""

    def least_t(expected_positives: float, offsets: Floats | float) -> float:
        expected = expected_positives * means
        rates = positive_sums - expected
        rates[np.abs(rates) <= 1e-12 * np.abs(expected)] = 0  # as a constant column leaves them
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = (np.sign(rates) - offsets) / rates
        return float(crossings.min(where=rates != 0, initial=math.inf))

    excess, without_intercept = positives - rows / 2, least_t(rows / 2, 0)
    if not excess or without_intercept * abs(excess) <= intercept_cost:
        return without_intercept
    return least_t(positives, math.copysign(intercept_cost, excess) * means)
