"""The task of giving each row any number of labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Longs
from softmargin.data.labels import Targets, flatten
from softmargin.data.splits import rarest_labels
from softmargin.models import metrics
from softmargin.models.decisions import ManyLabels
from softmargin.models.operating_points import ClassCurves
from softmargin.training.data import TrainingRows
from softmargin.tuning import thresholds
from softmargin.tuning.label_calibration import calibrate_labels
from softmargin.tuning.tasks.base import BaseTask, LabelIssues, Truth, Verdict


@dataclass(frozen=True, eq=False)
class MultiLabel(BaseTask):
    is_matrix: bool = False

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def split_strata(self) -> NDArray[np.integer]:
        rows, labels = self.marks.nonzero()
        return rarest_labels(rows, labels, len(self.strata))

    def label(self, data: TrainingRows, rows: Longs, class_weight: str | None) -> TrainingRows:
        return replace(data, sample_weights=self.weights[rows]).with_label_sets(self.marks[rows])

    def truth(self, rows: Longs) -> Truth:
        return Truth.of(np.asarray(self.marks[rows].toarray(), bool), self.weights[rows])

    def truth_of(self, targets: Targets) -> Truth:
        rows, labels = flatten(targets)
        positions, marks = self._positions(labels), np.zeros((len(targets), self.outputs + 1), bool)
        marks[rows, positions] = True
        lacking = np.bincount(rows, positions == self.outputs, len(targets))
        return Truth.of(marks[:, :-1])._replace(lacking=lacking)

    def judge(self, outputs: Floats, truth: Truth) -> Verdict:
        return self.verdict(self._uncalibrated(outputs, truth).marks(outputs), truth)

    def verdict(self, marks: NDArray[np.bool_], truth: Truth) -> Verdict:
        hits, sizes = truth.values & marks, truth.values.astype(np.int8) + marks
        totals = [np.einsum("i,ik->k", truth.weights, counts) for counts in (hits, sizes)]
        if self.aim != "macro_f1":
            totals = [total.sum(keepdims=True) for total in totals]
            totals[1] += (truth.weights * truth.lacking).sum()
        credits = 1 - (truth.values != marks).sum(axis=1) / np.maximum(sizes.sum(axis=1), 1)
        return Verdict(metrics.macro_f1(*totals), credits)

    def decision(
        self, outputs: Floats, truth: Truth, class_weight: str | None
    ) -> tuple[ManyLabels, ClassCurves]:
        decision = self._uncalibrated(outputs, truth)
        decision = calibrate_labels(decision, outputs, truth.values, truth.weights)
        return decision, self.curves(decision, outputs, truth)

    def label_issues(self, outputs: Floats, rows: Longs) -> LabelIssues:
        truth = self.truth(rows).values
        margins = np.where(truth, outputs, -outputs)
        worst = margins.argmin(axis=1)
        is_given = truth[np.arange(len(rows)), worst]
        given, suggested = np.where(is_given, worst, -1), np.where(is_given, -1, worst)
        return LabelIssues(rows, given, suggested, margins.min(axis=1))

    def _uncalibrated(self, outputs: Floats, truth: Truth) -> ManyLabels:
        needs_one = bool(np.diff(self.marks.indptr).all())
        cuts = thresholds.best_thresholds(
            outputs, truth.values, truth.weights, needs_one, by_label=self.aim == "macro_f1"
        )
        return ManyLabels(self.classes, cuts, needs_one, 1.0, 0.0, self.is_matrix)
