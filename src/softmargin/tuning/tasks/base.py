"""What all tasks share."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Longs, Matrix
from softmargin.data.labels import Targets, encode
from softmargin.data.spellings import ByValue
from softmargin.models.decisions import ManyLabels, OneLabel
from softmargin.models.operating_points import ClassCurves
from softmargin.tuning.curves import class_curves

HEAVIEST_IN_VALIDATION = 20  # times the median weight


class Truth(NamedTuple):
    """The right answers of validation rows."""

    # Class numbers, one past the last for a label that training lacks; marks; or targets.
    values: NDArray[Any]
    weights: Floats
    lacking: Floats  # how many of a row's several labels training lacks
    is_blank: NDArray[np.bool_]

    @classmethod
    def of(cls, values: NDArray[Any], weights: Floats | None = None) -> Self:
        """The weights are capped, so that no few rows decide alone."""
        rows = len(values)
        capped = np.ones(rows) if weights is None else np.minimum(weights, HEAVIEST_IN_VALIDATION)
        return cls(values, capped, np.zeros(rows), np.zeros(rows, bool))

    def marks(self, decision: OneLabel | ManyLabels) -> NDArray[np.bool_]:
        """Rows × classes."""
        if isinstance(decision, OneLabel):
            return np.equal.outer(self.values, np.arange(len(decision.classes)))
        return self.values

    def take(self, rows: NDArray[Any]) -> Truth:
        return Truth._make(column[rows] for column in self)


class Verdict(NamedTuple):
    score: float  # the aim; higher is better
    credits: Floats  # each row's part in it, such that their mean varies as the score does

    def beats(self, other: Self, standard_errors: float) -> bool:
        differences = self.credits - other.credits
        noise = differences.std() / np.sqrt(len(differences))
        return bool(self.score > other.score + standard_errors * noise)


class LabelIssues(NamedTuple):
    """Rows, with the class of each that is most in doubt and the likelier one, or −1 for none."""

    rows: Longs
    given: Longs
    suggested: Longs
    margins: Floats  # by which the given label wins


NO_ISSUES = LabelIssues(
    np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
)


@dataclass(frozen=True, eq=False)
class BaseTask:
    classes: NDArray[Any]
    marks: Any  # rows × classes, sparse
    strata: Integers  # a number for each row's label, or set of labels
    weights: Floats
    aim: str

    @property
    def needless_settings(self) -> set[str]:
        """Those that a search need not vary."""
        return {"class_weight"}

    @property
    def split_strata(self) -> NDArray[np.integer]:
        """What a random split keeps in proportion."""
        return self.strata

    def check(self, pinned: dict[str, Any]) -> None:
        """Refuse the settings that only single labels can have."""
        for name, value in pinned.items():
            is_weighting = name == "class_weight" and value
            if is_weighting or value in ("ranking", "crammer_singer", "ovo"):
                raise ValueError(f"{name}={value!r:.50} needs one class for each row.")

    def under(self, multi_class: str) -> Self:
        """As it reads the outputs of that method's machines."""
        return self

    def members(self, rows: Longs) -> Matrix:
        """Classes × all rows, with the entries of these rows."""
        marks = self.marks[rows].T.tocsr()
        return Matrix.of(sparse.csr_array((marks.data, rows[marks.indices], marks.indptr)))

    def classes_absent_from(self, rows: Longs) -> list[Any]:
        is_absent = (self.marks[rows].sum(axis=0) == 0) & (self.marks.sum(axis=0) > 0)
        return list(self.classes[is_absent].tolist())

    def can_train(self, rows: Longs) -> bool:
        return len(rows) > 0 and bool(np.ptp(self.strata[rows]))

    def curves(self, decision: OneLabel | ManyLabels, outputs: Floats, truth: Truth) -> ClassCurves:
        """From the outputs as the model will give them."""
        outputs, truth = outputs[~truth.is_blank], truth.take(~truth.is_blank)
        return class_curves(decision, outputs, truth.marks(decision), truth.weights)

    def _positions(self, labels: Targets) -> Integers:
        """A label that training lacks gets the position after the last."""
        count = len(self.classes)
        known = ByValue(dict(zip(self.classes.tolist(), range(count), strict=True)))
        names, codes = encode(labels)
        return np.array([known.get(name, count) for name in names.tolist()], np.int32)[codes]
