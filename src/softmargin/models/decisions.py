"""From machines' outputs to answers: one label, several, or a number."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.labels import TaskName
from softmargin.migration import moved_from
from softmargin.models.calibration import Calibration, Evidence
from softmargin.models.outputs import class_scores, evidence_of, highest, output_count

Marks = NDArray[np.bool_]  # rows × classes
LABEL_KNOTS = np.linspace(-1.5, 1, 11)
__getattr__ = moved_from(__name__)


@dataclass(frozen=True, eq=False)
class OneLabel:
    """The outputs are laid out as `models.outputs` says."""

    classes: NDArray[Any]
    calibration: Calibration | None
    pairwise: bool = False
    # By output: what was added to the intercepts to move the decision, but not the probabilities.
    shifts: Floats | None = None

    task: ClassVar[TaskName] = "classification"

    @property
    def outputs(self) -> int:
        return output_count(len(self.classes), self.pairwise)

    def scores(self, outputs: Floats) -> Floats:
        return class_scores(outputs, len(self.classes), self.pairwise)

    def shifted(self, outputs: Floats) -> Floats:
        """The outputs, or the intercepts, of machines as they were trained."""
        return outputs if self.shifts is None else outputs + self.shifts

    def evidence(self, outputs: Floats) -> Evidence:
        unshifted = outputs if self.shifts is None else outputs - self.shifts
        return evidence_of(unshifted, len(self.classes), self.pairwise)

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

    def sureness(self, outputs: Floats) -> Floats:
        """By how much each row's best class leads."""
        second, best = np.partition(self.scores(outputs), -2, axis=1)[:, -2:].T
        return np.asarray(best - second)

    def predict(self, outputs: Floats) -> NDArray[Any]:
        return np.asarray(self.classes.take(self.scores(outputs).argmax(axis=1)))


@dataclass(frozen=True, eq=False)
class ManyLabels:
    """An output for each label. Its log odds rise with the output s, piece by piece:

    offset + slope · s + Σ_j bends[j] · max(s − LABEL_KNOTS[j], 0)
    """

    classes: NDArray[Any]
    thresholds: Floats
    needs_one: bool  # whether a row always gets its highest-scoring label
    slope: float
    offset: float
    is_matrix: bool = False  # whether the labels came as a 0/1 matrix
    bends: Floats | None = None

    task: ClassVar[TaskName] = "multilabel"

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def scores(self, outputs: Floats) -> Floats:
        return outputs

    def probabilities(self, outputs: Floats) -> Floats:
        return np.exp(self.log_probabilities(outputs))

    def log_probabilities(self, outputs: Floats, threads: int = 1) -> Floats:
        logits = self.slope * outputs + self.offset
        if self.bends is not None:
            knots = np.append(LABEL_KNOTS, 1e6)
            logits += np.interp(outputs, knots, (knots[:, None] - LABEL_KNOTS).clip(0) @ self.bends)
        return -np.logaddexp(0, -logits)

    def marks(self, outputs: Floats) -> Marks:
        marks = outputs > self.thresholds
        marks[np.arange(len(marks)), outputs.argmax(axis=1)] |= self.needs_one
        return marks

    def sureness(self, outputs: Floats) -> Floats:
        """How far each row's scores are from any change. A row that gets no label is unsure."""
        leads = outputs - self.thresholds
        return np.asarray(np.minimum(np.abs(leads).min(axis=1), leads.max(axis=1).clip(0)))

    def predict(self, outputs: Floats) -> NDArray[Any]:
        return self.lists(self.marks(outputs))

    def lists(self, marks: Marks) -> NDArray[Any]:
        """A list of labels for each row."""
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
