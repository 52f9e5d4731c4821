"""What `score` returns. scikit-learn's slower metrics get the odd cases, and name the faults."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score

from softmargin._core.arguments import Floats
from softmargin.cuda import on_host
from softmargin.data.labels import are_all, has_fractions
from softmargin.data.weights import given_weights, mean_square, weighted_mean
from softmargin.estimators.validation import plain_column


def accuracy(y: Any, predicted: NDArray[Any], sample_weight: Any) -> float:
    truth = plain_column(y)
    if truth is not None and len(truth) == len(predicted) and _are_labels_like(truth, predicted[0]):
        return weighted_mean(truth == predicted, given_weights(sample_weight, len(truth)))
    return float(accuracy_score(on_host(y), predicted, sample_weight=on_host(sample_weight)))


def r_squared(y: Any, predicted: Floats, sample_weight: Any) -> float:
    truth = plain_column(y)
    if truth is not None and len(truth) == len(predicted) and truth.dtype.kind in "iuf":
        truth, weights = (
            truth.astype(np.float64, copy=False),
            given_weights(sample_weight, len(truth)),
        )
        with np.errstate(all="ignore"):
            variance = mean_square(truth - weighted_mean(truth, weights), weights)
        if len(truth) > 1 and 0 < variance < math.inf:
            return 1 - mean_square(truth - predicted, weights) / variance
    return float(r2_score(on_host(y), predicted, sample_weight=on_host(sample_weight)))


def _are_labels_like(labels: NDArray[Any], example: Any) -> bool:
    if isinstance(example, str):
        return labels.dtype.kind == "U" or are_all(labels.tolist(), str)
    if not isinstance(example, np.number | np.bool_):
        return False
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        return bool(np.isfinite(labels).all()) and not has_fractions(labels)
    return labels.dtype.kind in "biu"
