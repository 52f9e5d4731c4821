"""The arithmetic of the figures that judge a model, in tuning, in `score` and in reports."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.weights import mean_square, weighted_mean


def accuracy(truth: NDArray[Any], predicted: Any, weights: Floats | None) -> float:
    return weighted_mean(truth == predicted, weights)


def r_squared(truth: Floats, predicted: Floats, weights: Floats | None) -> float | None:
    """The fraction of the variance that is explained, or None if the truth does not vary."""
    with np.errstate(all="ignore"):
        variance = mean_square(truth - weighted_mean(truth, weights), weights)
    if not (0 < variance < math.inf and np.ptp(truth if weights is None else truth[weights > 0])):
        return None
    return 1 - mean_square(truth - predicted, weights) / variance


def f1(hits: Any, sizes: Any) -> Floats:
    """`sizes` add the actual and the claimed rows. With neither, F1 is 0."""
    return np.asarray(2 * hits / np.where(sizes > 0, sizes, 1))


def macro_f1(hits: NDArray[np.number], sizes: NDArray[np.number]) -> float:
    """A class that neither occurs nor is claimed does not count."""
    return float(f1(hits, sizes)[sizes > 0].mean()) if sizes.any() else 1.0


def micro_f1(truth: NDArray[Any], predicted: NDArray[Any], weights: Floats | None) -> float:
    """Of a set of labels for each row."""
    hits, sizes = (
        np.fromiter(map(len, sets), np.float64) for sets in (truth & predicted, truth | predicted)
    )
    return float(f1(weighted_mean(hits, weights), weighted_mean(hits + sizes, weights)))


def best_constant_labels(counts: Floats, rows: float) -> NDArray[np.bool_]:
    """The commonest labels, as many as give the best micro-F1 if every row gets them."""
    order = np.argsort(-counts, kind="stable")
    merits = f1(counts[order].cumsum(), counts.sum() + rows * np.arange(1, len(counts) + 1))
    return np.isin(np.arange(len(counts)), order[: merits.argmax() + 1])


def wilson_interval(rate: Any, rows: Any, deviations: float) -> tuple[Any, Any]:
    """Wilson's interval for a rate that was seen in so many rows."""
    prior = deviations**2 / rows
    centre = (rate + prior / 2) / (1 + prior)
    reach = np.sqrt(prior * np.maximum(rate * (1 - rate), 0) + prior**2 / 4) / (1 + prior)
    return centre - reach, centre + reach
