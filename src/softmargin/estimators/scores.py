"""What `score` returns. scikit-learn's slower metrics get the odd cases, and name the faults."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import unique_labels

from softmargin._core.arguments import Floats
from softmargin.data.labels import are_all, has_fractions
from softmargin.data.weights import given_weights
from softmargin.estimators.validation import plain_column
from softmargin.models import metrics


def accuracy(y: Any, predicted: NDArray[Any], sample_weight: Any) -> float:
    truth = plain_column(y)
    if truth is not None and len(truth) == len(predicted) and _are_labels_like(truth, predicted[0]):
        return metrics.accuracy(truth, predicted, given_weights(sample_weight, len(truth)))
    score = accuracy_score(y, predicted, sample_weight=sample_weight)
    unique_labels(y, predicted)  # scikit-learn 1.7 gives 0 for strings against numbers.
    return float(score)


def r_squared(y: Any, predicted: Floats, sample_weight: Any) -> float:
    truth = plain_column(y)
    if truth is not None and len(truth) == len(predicted) and truth.dtype.kind in "iuf":
        weights = given_weights(sample_weight, len(truth))
        score = metrics.r_squared(truth.astype(np.float64, copy=False), predicted, weights)
        if score is not None:
            return score
    return float(r2_score(y, predicted, sample_weight=sample_weight))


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
