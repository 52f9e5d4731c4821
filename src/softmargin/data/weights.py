"""Weights of rows and classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmargin._core.arguments import Floats, Integers


def checked_sample_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    if np.iscomplexobj(np.asarray(sample_weight)):
        raise ValueError("sample_weight must be real, not complex.")
    weights = np.asarray(sample_weight, np.float64, order="C")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows.")
    check_weights(weights, "sample_weight")
    return weights


def given_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    """None stays None, which spares a mean its products."""
    return None if sample_weight is None else checked_sample_weights(sample_weight, rows)


def check_weights(weights: Floats, name: str) -> None:
    least, most = weights.min(), weights.max()
    if not -np.inf < least <= most < np.inf:
        raise ValueError(f"{name} contains NaN or infinity.")
    if least < 0:
        raise ValueError(f"{name} contains a negative value, {least:g}.")
    if most == 0:
        raise ValueError(f"{name} must contain at least one non-zero weight.")


def weighted_mean(values: NDArray[Any], weights: Floats | None) -> float:
    """`np.average`, less its overhead."""
    if weights is None:
        total = np.count_nonzero(values) if values.dtype == bool else values.sum()
        return float(total / len(values))
    return float(np.einsum("i,i", values, weights) / weights.sum())


def mean_square(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        return float(np.einsum("i,i", values, values) / len(values))
    return float(np.einsum("i,i,i", values, values, weights) / weights.sum())


def balancing_weights(labels: Integers, row_weights: Floats, classes: int) -> Floats:
    """Those that give every class with any weight the same total."""
    totals = np.bincount(labels, row_weights, classes)
    return np.asarray(totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf))


def weights_of_classes(
    class_weight: str | Mapping[Any, float] | None,
    classes: NDArray[Any],
    labels: Integers,
    sample_weights: Floats,
) -> Floats:
    if not class_weight:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return balancing_weights(labels, sample_weights, len(classes))
    given, names = class_weight, classes.tolist()
    # A fold may lack a class that has a weight, but then the dict names all the others.
    if given.keys() - names and set(names) - given.keys():
        raise ValueError(
            f"class_weight names {sorted(given.keys() - names, key=str)}, which y does not have, "
            f"and not {sorted(set(names) - given.keys())}, which it has."
        )
    try:
        weights = np.array([given.get(name, 1) for name in names], np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"class_weight must hold finite numbers: {error}.") from None
    check_weights(weights, "class_weight")
    return weights
