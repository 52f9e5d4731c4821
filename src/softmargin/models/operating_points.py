"""Where to cut a class's probability, to reach a precision or a recall on new rows."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Integers


class Abstention(NamedTuple):
    """What to expect from giving a label only where its probability reaches a threshold.

    Attributes
    ----------
    threshold : float
        Of the class that was asked about, or else the lowest of any class. It is infinite if no
        threshold assures the precision.
    precision : float
        Of the labels that are still given, on validation rows.
    coverage : float
        Their share of the labels that would be given otherwise.
    """

    threshold: float
    precision: float
    coverage: float


class ValidationLabels(NamedTuple):
    """Each label that a validation row has or was given."""

    classes: Integers
    probabilities: Floats
    weights: Floats
    is_true: NDArray[np.bool_]
    is_given: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class ClassCurves:
    labels: ValidationLabels
    cuts: Floats  # rising probabilities
    assured: NDArray[np.float32]  # classes × cuts: the precision from there up, which never falls

    def precision_thresholds(self, precision: float) -> Floats:
        """For each class, the lowest cut that assures it, interpolated between two cuts."""
        check_rate(precision, "precision")
        upper = np.count_nonzero(self.assured < precision, axis=1)
        is_reached, upper = upper < len(self.cuts), np.minimum(upper, len(self.cuts) - 1)
        lower, classes = np.maximum(upper - 1, 0), np.arange(len(upper))
        low, high = self.assured[classes, lower], self.assured[classes, upper]
        part = (precision - low) / np.where(high > low, high - low, 1)
        thresholds = self.cuts[lower] + part * (self.cuts[upper] - self.cuts[lower])
        return np.asarray(np.where(is_reached, thresholds, np.inf))

    def recall_threshold(self, position: int, recall: float) -> float | None:
        """A low quantile of the class's own rows' probabilities. None if there are no such rows.

        A new row falls under the j-th lowest of n with probability j / (n + 1). The quantile is
        two standard errors lower, since the last fit also scores a little otherwise than the folds.
        """
        check_rate(recall, "recall")
        labels = self.labels
        own = np.flatnonzero(labels.is_true & (labels.classes == position))
        if not len(own):
            return None
        own = own[np.argsort(labels.probabilities[own], kind="stable")]
        shares = labels.weights[own] / labels.weights[own].sum()
        rows = 1 / np.square(shares).sum()
        missed = max(1 - recall - 2 * np.sqrt(recall * (1 - recall) / rows), (1 - recall) / 2)
        ranks = np.append(0, shares.cumsum() * rows / (rows + 1))
        return float(np.interp(missed, ranks, np.append(0, labels.probabilities[own])))

    def abstention(self, precision: float, position: int | None) -> Abstention:
        thresholds, labels = self.precision_thresholds(precision), self.labels
        weights = labels.weights * labels.is_given
        if position is not None:
            weights = weights * (labels.classes == position)
        kept = weights * (labels.probabilities >= thresholds[labels.classes])
        threshold = float(thresholds.min() if position is None else thresholds[position])
        if not kept.any():
            return Abstention(threshold, np.nan, 0.0)
        right, total = (kept * labels.is_true).sum(), kept.sum()
        return Abstention(threshold, float(right / total), float(total / weights.sum()))


@dataclass(frozen=True, eq=False)
class PrecisionCurve:
    """What a model of format version 1 has: one curve for all classes, by falling threshold."""

    thresholds: Floats
    precisions: Floats
    coverages: Floats
    assured: Floats  # each precision less about one standard error

    def precision_thresholds(self, precision: float) -> float:
        return self.abstention(precision, None).threshold

    def recall_threshold(self, position: int, recall: float) -> NoReturn:
        raise _too_old()

    def abstention(self, precision: float, position: int | None) -> Abstention:
        """The widest that assures the precision, or else one that gives no label."""
        check_rate(precision, "precision")
        if position is not None:
            raise _too_old()
        if not len(enough := np.flatnonzero(self.assured >= precision)):
            return Abstention(np.inf, np.nan, 0.0)
        last = enough[-1]
        threshold = float(self.thresholds[last])
        if last == len(self.assured) - 1:  # No row was less sure, so go by the calibration.
            threshold = min(threshold, precision)
        return Abstention(threshold, float(self.precisions[last]), float(self.coverages[last]))


Curves = ClassCurves | PrecisionCurve


def check_rate(rate: object, name: str) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, but is {rate!r:.50}.")


def _too_old() -> ValueError:
    return ValueError(
        "The model is from softmargin 0.1.0, which kept no figures for each class. Train it again."
    )
