"""From machines' outputs to answers: one label, several, or a number."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.labels import TaskName
from softmargin.models.calibration import Calibration, Evidence
from softmargin.models.outputs import class_scores, evidence_of, highest, output_count

Marks = NDArray[np.bool_]  # rows × classes


@dataclass(frozen=True, eq=False)
class OneLabel:
    """The outputs are laid out as `models.outputs` says."""

    classes: NDArray[Any]
    calibration: Calibration | None
    pairwise: bool = False

    task: ClassVar[TaskName] = "classification"

    @property
    def outputs(self) -> int:
        return output_count(len(self.classes), self.pairwise)

    def scores(self, outputs: Floats) -> Floats:
        return class_scores(outputs, len(self.classes), self.pairwise)

    def evidence(self, outputs: Floats) -> Evidence:
        return evidence_of(outputs, len(self.classes), self.pairwise)

    def log_probabilities(self, outputs: Floats, threads: int = 1) -> Floats:
        if self.calibration is None:
            raise ValueError(
                "The model has no probabilities: it was fitted with probability=False."
            )
        return self.calibration.log_probabilities(self.evidence(outputs), threads)

    def probabilities(self, outputs: Floats) -> Floats:
        return np.exp(self.log_probabilities(outputs))

    def marks(self, outputs: Floats) -> Marks:
        winners = self.scores(outputs).argmax(axis=1)
        return np.asarray(winners[:, None] == np.arange(len(self.classes)))

    def predict(self, outputs: Floats, least_probability: float | None = None) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes.take(self.scores(outputs).argmax(axis=1))
        if least_probability is not None:
            labels = labels.astype(object)
            labels[self.probabilities(outputs).max(axis=1) < least_probability] = None
        return labels


@dataclass(frozen=True, eq=False)
class ManyLabels:
    """An output for each label. Its probability is the logistic of slope · output + offset."""

    classes: NDArray[Any]
    thresholds: Floats
    needs_one: bool  # whether a row always gets its highest-scoring label
    slope: float
    offset: float
    is_matrix: bool = False  # whether the labels came as a 0/1 matrix

    task: ClassVar[TaskName] = "multilabel"

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def scores(self, outputs: Floats) -> Floats:
        return outputs

    def probabilities(self, outputs: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -(self.slope * outputs + self.offset)))

    def marks(self, outputs: Floats, least_probability: float | None = None) -> Marks:
        marks = outputs > self.thresholds
        marks[np.arange(len(marks)), outputs.argmax(axis=1)] |= self.needs_one
        if least_probability is not None:
            marks &= self.probabilities(outputs) >= least_probability
        return marks

    def predict(self, outputs: Floats, least_probability: float | None = None) -> NDArray[Any]:
        """A list of labels for each row."""
        marks = self.marks(outputs, least_probability)
        rows, columns = marks.nonzero()
        lists = np.fromiter(([] for _ in marks), object, len(marks))
        for row, label in zip(rows.tolist(), self.classes[columns].tolist(), strict=True):
            lists[row].append(label)
        return lists


class Estimate:
    task: ClassVar[TaskName] = "regression"
    outputs: ClassVar[int] = 1

    def predict(self, outputs: Floats) -> Floats:
        return outputs[:, 0]


Decision = OneLabel | ManyLabels | Estimate


def top_classes(decision: OneLabel | ManyLabels, outputs: Floats, count: int) -> NDArray[np.void]:
    """The `highest` probabilities."""
    probabilities = decision.probabilities(outputs)
    # Rounding can make the probabilities of several labels 1.
    top = highest(outputs if isinstance(decision, ManyLabels) else probabilities, count)
    top["value"] = np.take_along_axis(probabilities, top["position"], 1)
    return top


class Abstention(NamedTuple):
    """What to expect from giving only the labels whose probability reaches the threshold.

    Attributes
    ----------
    threshold : float
        It is infinite if no threshold assures the precision that was asked for.
    precision : float
        Of those labels, on validation rows.
    coverage : float
        Their share of the labels that would be given otherwise.
    """

    threshold: float
    precision: float
    coverage: float


@dataclass(frozen=True, eq=False)
class PrecisionCurve:
    """Abstentions on validation rows, by falling threshold."""

    thresholds: Floats
    precisions: Floats
    coverages: Floats
    assured: Floats  # each precision less about one standard error

    def abstention(self, precision: float) -> Abstention:
        """The widest that assures the precision, or else one that gives no label."""
        if not 0 < precision < 1:
            raise ValueError(f"precision must lie between 0 and 1, but is {precision!r}.")
        if not len(enough := np.flatnonzero(self.assured >= precision)):
            return Abstention(np.inf, np.nan, 0.0)
        last = enough[-1]
        threshold = float(self.thresholds[last])
        if last == len(self.assured) - 1:  # No row was less sure, so go by the calibration.
            threshold = min(threshold, precision)
        return Abstention(threshold, float(self.precisions[last]), float(self.coverages[last]))
