"""Weights of rows and classes."""

import numpy as np
from numpy.typing import ArrayLike

from softmargin._core.arguments import Floats, Integers


def checked_sample_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    if np.iscomplexobj(np.asarray(sample_weight)):
        raise ValueError("sample_weight must be real, not complex.")
    weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64, order="C")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows.")
    check_weights(weights, "sample_weight")
    return weights


def check_weights(weights: Floats, name: str) -> None:
    if not np.isfinite(weights).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if weights.min() < 0:
        raise ValueError(f"{name} contains a negative value, {weights.min():g}.")
    if weights.max() == 0:
        raise ValueError(f"{name} must contain at least one non-zero weight.")


def balancing_weights(labels: Integers, row_weights: Floats, classes: int) -> Floats:
    """Those that give every class with any weight the same total."""
    totals = np.bincount(labels, row_weights, classes)
    return np.asarray(totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf))
