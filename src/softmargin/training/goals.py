"""What is to be learnt, one label a row or several: how to train for it, and how to judge."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Longs, Matrix
from softmargin.models.classifier import class_scores, evidence_of, output_count
from softmargin.models.decisions import ManyLabels, Marks, OneLabel
from softmargin.training import thresholds
from softmargin.training.calibration import MOST_SCORES, calibrate, usual_calibration
from softmargin.training.data import TrainingRows
from softmargin.training.keys import group_numbers
from softmargin.training.multiclass import NEVER
from softmargin.training.targets import Targets, encode, flatten, has_sets


class Verdict(NamedTuple):
    score: float  # the aim; higher is better
    credits: Floats  # how right each row is, on the score's scale


class Doubts(NamedTuple):
    """Rows, with the class of each that is most in doubt and the likelier one, or −1 for none."""

    rows: Longs
    given: Longs
    suggested: Longs
    margins: Floats  # by which the given label wins


@dataclass(frozen=True, eq=False)
class Labelling:
    classes: NDArray[Any]
    marks: Any  # rows × classes, sparse
    strata: Integers  # a number for each row's label, or set of labels
    weights: Floats
    aim: str

    def members(self, rows: Longs) -> Matrix:
        """Classes × all rows, with the entries of these rows."""
        marks = self.marks[rows].T.tocsr()
        return Matrix.of(sparse.csr_array((marks.data, rows[marks.indices], marks.indptr)))

    def truth(self, rows: Longs) -> Marks:
        return np.asarray(self.marks[rows].toarray(), bool)

    def can_train(self, rows: Longs) -> bool:
        return len(rows) > 0 and bool(np.ptp(self.strata[rows]))


@dataclass(frozen=True, eq=False)
class SingleLabelling(Labelling):
    pairwise: bool = False

    @property
    def outputs(self) -> int:
        return output_count(len(self.classes), self.pairwise)

    def label(self, data: TrainingRows, rows: Longs, *, balanced: bool) -> TrainingRows:
        labels, weights = self.strata[rows], self.weights[rows]
        totals = np.bincount(labels, weights, len(self.classes))
        shares = totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
        return replace(
            data,
            labels=labels,
            classes=self.classes,
            sample_weights=weights,
            class_weights=shares if balanced else np.ones(len(totals)),
        )

    def judge(self, outputs: Floats, rows: Longs) -> Verdict:
        guesses = class_scores(outputs, len(self.classes), self.pairwise).argmax(axis=1)
        labels, weights = self.strata[rows], self.weights[rows]
        credits = 1.0 * (guesses == labels)
        if self.aim == "accuracy":
            return Verdict(float(np.average(credits, weights=weights)), credits)
        hits, actual, claimed = (
            np.bincount(classes, amounts, len(self.classes))
            for classes, amounts in [
                (labels, weights * credits),
                (labels, weights),
                (guesses, weights),
            ]
        )
        return Verdict(thresholds.macro_f1(hits, actual + claimed), credits)

    def decision(self, outputs: Floats, rows: Longs) -> OneLabel:
        """Calibrated on the outputs of rows that were held out, if there are any."""
        every_class = np.ones(len(self.classes), bool)
        step = 1 + len(rows) * len(self.classes) // MOST_SCORES
        evidence = evidence_of(outputs[::step], len(self.classes), self.pairwise)
        labels, weights = self.strata[rows[::step]], self.weights[rows[::step]]
        # Validation in time may meet classes that its machines never saw.
        was_trained = np.asarray((evidence.scores > NEVER / 2).all(axis=0))
        calibration = usual_calibration(every_class)
        if (is_known := was_trained[labels]).any():
            features = evidence.features().transpose(1, 2, 0)[is_known]
            calibration = calibrate(features, labels[is_known], weights[is_known], was_trained)
        return OneLabel(self.classes, replace(calibration, is_possible=every_class), self.pairwise)

    def doubts(self, outputs: Floats, rows: Longs) -> Doubts:
        scores = class_scores(outputs, len(self.classes), self.pairwise).copy()
        given = self.strata[rows].astype(np.int64)
        own = scores[np.arange(len(rows)), given]
        scores[np.arange(len(rows)), given] = -np.inf
        return Doubts(rows, given, scores.argmax(axis=1), own - scores.max(axis=1))


@dataclass(frozen=True, eq=False)
class MultiLabelling(Labelling):
    @property
    def outputs(self) -> int:
        return len(self.classes)

    def label(self, data: TrainingRows, rows: Longs, *, balanced: bool) -> TrainingRows:
        _, firsts, sets = np.unique(self.strata[rows], return_index=True, return_inverse=True)
        return replace(
            data,
            labels=sets.astype(np.int32),
            classes=np.arange(len(firsts) + 1),
            sample_weights=self.weights[rows],
            class_weights=np.ones(len(firsts) + 1),
            label_sets=Matrix.of(self.marks[rows[firsts]].T)._replace(
                shape=(self.outputs, len(firsts) + 1)
            ),
        )

    def judge(self, outputs: Floats, rows: Longs) -> Verdict:
        truth, weights = self.truth(rows), self.weights[rows]
        marks = self._uncalibrated(outputs, rows).marks(outputs)
        hits, sizes = truth & marks, truth.astype(np.int8) + marks
        totals = [np.einsum("i,ik->k", weights, counts) for counts in (hits, sizes)]
        if self.aim == "accuracy":
            totals = [total.sum(keepdims=True) for total in totals]
        credits = 1 - (truth != marks).sum(axis=1) / np.maximum(sizes.sum(axis=1), 1)
        return Verdict(thresholds.macro_f1(*totals), credits)

    def decision(self, outputs: Floats, rows: Longs) -> ManyLabels:
        slope, offset = thresholds.best_logistic(outputs, self.truth(rows), self.weights[rows])
        return replace(self._uncalibrated(outputs, rows), slope=slope, offset=offset)

    def doubts(self, outputs: Floats, rows: Longs) -> Doubts:
        truth = self.truth(rows)
        margins = np.where(truth, outputs, -outputs)
        worst = margins.argmin(axis=1)
        is_given = truth[np.arange(len(rows)), worst]
        given, suggested = np.where(is_given, worst, -1), np.where(is_given, -1, worst)
        return Doubts(rows, given, suggested, margins.min(axis=1))

    def _uncalibrated(self, outputs: Floats, rows: Longs) -> ManyLabels:
        needs_one = bool(np.diff(self.marks.indptr).all())
        cuts = thresholds.best_thresholds(
            outputs,
            self.truth(rows),
            self.weights[rows],
            needs_one,
            by_label=self.aim != "accuracy",
        )
        return ManyLabels(self.classes, cuts, needs_one, 1.0, 0.0)


Goal = SingleLabelling | MultiLabelling


def labelling_of(targets: Targets, weights: Floats, aim: str) -> Goal:
    rows, labels = flatten(targets)
    classes, codes = encode(labels)
    if len(classes) and not isinstance(classes[0], str | np.generic):
        classes = np.array(classes.tolist())  # Numbers from lists come as objects.
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size:
        raise ValueError(f"Labels must be classes, but one is the fraction {fractions[0]}.")
    marks = sparse.csr_array((np.ones(len(rows)), (rows, codes)), (len(targets), len(classes)))
    if not has_sets(targets):
        if len(classes) < 2:
            raise ValueError(f"Training needs at least 2 classes, but has 1 class: {classes[0]!r}.")
        return SingleLabelling(classes, marks, codes.astype(np.int32), weights, aim)
    sets = group_numbers(targets).astype(np.int32)
    if not sets.any():
        raise ValueError(
            f"Every row has the same labels, {sorted(targets[0])}, so none can be learnt."
        )
    return MultiLabelling(classes, marks, sets, weights, aim)
