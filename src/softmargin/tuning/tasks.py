"""What is to be learnt (a label, several, or a number), how to train for it, and how to judge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Longs, Matrix
from softmargin.data.groups import group_numbers
from softmargin.data.labels import (
    Labelling,
    Targets,
    as_numbers,
    check_learnable,
    encode,
    flatten,
    has_sets,
    named,
)
from softmargin.data.spellings import ByValue
from softmargin.data.splits import rarest_labels
from softmargin.data.weights import weights_of_classes
from softmargin.models import metrics
from softmargin.models.calibration import Calibration
from softmargin.models.decisions import Estimate, ManyLabels, OneLabel
from softmargin.models.operating_points import ClassCurves
from softmargin.models.outputs import (
    class_scores,
    evidence_of,
    output_count,
    output_shifts,
    scores_at_a_time,
)
from softmargin.training.data import TrainingRows
from softmargin.training.multiclass import NEVER
from softmargin.tuning import thresholds
from softmargin.tuning.calibration import MAX_SCORES, calibrate, calibrate_labels, usual_calibration
from softmargin.tuning.curves import class_curves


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
TARGET_BINS = 10
HEAVIEST_IN_VALIDATION = 20  # times the median weight
REGRESSION_LOSS = "squared_epsilon_insensitive"
RARE = 2  # rows of a class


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


@dataclass(frozen=True, eq=False)
class Classification(BaseTask):
    pairwise: bool = False
    costs: Floats | None = None  # the weights that the user gave the classes

    @property
    def outputs(self) -> int:
        return output_count(len(self.classes), self.pairwise)

    @property
    def needless_settings(self) -> set[str]:
        return {"class_weight"} if self.aim == "accuracy" else set()

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(np.bincount(self.strata, self.weights) / self.weights.sum())

    def check(self, pinned: dict[str, Any]) -> None:
        pass

    def costing(self, class_weight: Mapping[Any, float]) -> Self:
        names = self.classes.tolist()
        # A fold may lack a class that has a weight, but then the dict names all the others.
        if (unknown := class_weight.keys() - names) and set(names) - class_weight.keys():
            raise ValueError(
                f"`class_weight` names {named(list(unknown))}, but the classes are {named(names)}."
            )
        costs = weights_of_classes(class_weight, self.classes, self.strata, self.weights)
        if not costs.all():
            raise ValueError("`class_weight` must be above 0. To leave a class out, drop its rows.")
        return replace(self, costs=costs)

    def class_weights(self, labels: Integers, weights: Floats, class_weight: str | None) -> Floats:
        if self.costs is not None:
            return self.costs
        return weights_of_classes(class_weight, self.classes, labels, weights)

    def under(self, multi_class: str) -> Self:
        return replace(self, pairwise=multi_class == "ovo" and len(self.classes) > 2)

    def label(self, data: TrainingRows, rows: Longs, class_weight: str | None) -> TrainingRows:
        labels, weights = self.strata[rows], self.weights[rows]
        return replace(
            data,
            labels=labels,
            classes=self.classes,
            sample_weights=weights,
            class_weights=self.class_weights(labels, weights, class_weight),
        )

    def truth(self, rows: Longs) -> Truth:
        return Truth.of(self.strata[rows], self.weights[rows])

    def truth_of(self, targets: Targets) -> Truth:
        return Truth.of(self._positions(targets))

    def guesses(self, outputs: Floats) -> NDArray[np.intp]:
        return np.asarray(class_scores(outputs, len(self.classes), self.pairwise).argmax(axis=1))

    def judge(self, outputs: Floats, truth: Truth) -> Verdict:
        """At the best decision threshold, if the aim tunes one."""
        shifts = self.shifts(outputs, truth)
        return self.verdict(self.guesses(outputs if shifts is None else outputs + shifts), truth)

    def verdict(self, guesses: NDArray[np.integer], truth: Truth) -> Verdict:
        labels, weights, is_right = truth.values, truth.weights, guesses == truth.values
        if self.costs is not None:
            weights = weights * np.append(self.costs, 1)[labels]
        scale = weights / weights.mean() if len(weights) else weights
        if self.aim != "macro_f1":
            credits = is_right * (1.0 if self.costs is None else scale)
            return Verdict(metrics.accuracy(labels, guesses, weights), credits)
        hits, actual, claimed = (
            np.bincount(classes, amounts, len(self.classes) + 1)
            for classes, amounts in [(labels, scale * is_right), (labels, scale), (guesses, scale)]
        )
        sizes = actual + claimed
        f1, parts = metrics.f1(hits, sizes), len(labels) / np.count_nonzero(sizes) * scale
        # The derivative of the macro-F1 by each row's weight.
        credits = (2 * is_right - f1[labels]) / sizes[labels] - f1[guesses] / sizes[guesses]
        return Verdict(metrics.macro_f1(hits, sizes), parts * credits)

    def shifts(self, outputs: Floats, truth: Truth, chances: Floats | None = None) -> Floats | None:
        """For the outputs. Weights that the user gave the classes must keep their effect."""
        if self.aim != "macro_f1" or self.costs is not None or not len(outputs):
            return None
        margins = evidence_of(outputs, len(self.classes), self.pairwise).margins
        scores = np.minimum(margins, 0) if self.pairwise else margins
        shifts = thresholds.best_shifts(scores, truth.values, truth.weights, self.shares, chances)
        return output_shifts(shifts, self.pairwise)

    def decision(
        self, outputs: Floats, truth: Truth, class_weight: str | None
    ) -> tuple[OneLabel, ClassCurves]:
        """Calibrated on the outputs of rows that were held out, if there are any."""
        decision = OneLabel(
            self.classes, self._calibration(outputs, truth, class_weight), self.pairwise
        )
        if self.aim == "macro_f1" and len(outputs):
            shifts = self.shifts(outputs, truth, decision.probabilities(outputs))
            decision = replace(decision, shifts=shifts)
        return decision, self.curves(decision, decision.shifted(outputs), truth)

    def _calibration(self, outputs: Floats, truth: Truth, class_weight: str | None) -> Calibration:
        count, every_class = len(self.classes), np.ones(len(self.classes), bool)
        rows = np.flatnonzero(truth.values < count)
        rows = rows[:: 1 + len(rows) * count // min(MAX_SCORES, scores_at_a_time())]
        scores, labels = outputs[rows], truth.values[rows]
        # A rare class that the machines never saw stands for those that the model will not have
        # seen. One that merely began late says nothing of the model.
        is_untrained = scores < NEVER / 2
        is_telling = np.ones(len(labels), bool)
        if is_untrained.any():
            is_rare = np.bincount(self.strata)[labels] <= RARE
            is_telling = is_rare | ~is_untrained[np.arange(len(labels)), labels]
            scores[is_untrained] = np.median(scores[~is_untrained])
        if not is_telling.any():
            return usual_calibration(every_class)
        features = evidence_of(scores[is_telling], count, self.pairwise).features()
        tilts = None
        # Only offsets keep the probabilities true to the shares when the decision is not.
        if self.aim == "macro_f1" or class_weight or self.costs is not None:
            costs = self.class_weights(self.strata, self.weights, class_weight)
            tilts = np.log(np.column_stack([self.shares, costs]))
        labels, weights = labels[is_telling], truth.weights[rows][is_telling]
        return calibrate(features.transpose(1, 2, 0), labels, weights, every_class, tilts)

    def label_issues(self, outputs: Floats, rows: Longs) -> LabelIssues:
        scores = class_scores(outputs, len(self.classes), self.pairwise).copy()
        given = self.strata[rows].astype(np.int64)
        own = scores[np.arange(len(rows)), given]
        scores[np.arange(len(rows)), given] = -np.inf
        return LabelIssues(rows, given, scores.argmax(axis=1), own - scores.max(axis=1))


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


@dataclass(frozen=True, eq=False)
class Regression(BaseTask):
    """The classes are ranges of the targets, which serve to stratify and to weigh terms."""

    targets: Floats
    outputs: ClassVar[int] = 1

    @property
    def spread(self) -> float:
        return float(self.targets.std())

    def classes_absent_from(self, rows: Longs) -> list[Any]:
        return []

    def check(self, pinned: dict[str, Any]) -> None:
        super().check(pinned)
        if pinned.get("n_trees"):
            raise ValueError("Label trees are for classes, not for numbers.")
        if pinned.get("loss", REGRESSION_LOSS) != REGRESSION_LOSS:
            raise ValueError(f"loss={pinned['loss']!r} is for classes, not for numbers.")

    def label(self, data: TrainingRows, rows: Longs, class_weight: str | None) -> TrainingRows:
        return replace(data, targets=self.targets[rows], sample_weights=self.weights[rows])

    def truth(self, rows: Longs) -> Truth:
        return Truth.of(self.targets[rows], self.weights[rows])

    def truth_of(self, targets: Targets) -> Truth:
        return Truth.of(as_numbers(targets, "The validation's y"))

    def judge(self, outputs: Floats, truth: Truth) -> Verdict:
        """R², but against the variance of all rows, which a few held-out ones could lack."""
        credits = 1 - ((outputs[:, 0] - truth.values) / self.spread) ** 2
        return Verdict(float(np.average(credits, weights=truth.weights)), credits)

    def decision(
        self, outputs: Floats, truth: Truth, class_weight: str | None
    ) -> tuple[Estimate, None]:
        return Estimate(), None


Task = Classification | MultiLabel | Regression


def task_for(labelling: Labelling, weights: Floats, aim: str) -> Task:
    if not labelling.is_regression:
        return _classification(labelling, weights, aim)
    targets = as_numbers(labelling.targets, labelling.name)
    if not 0 < np.ptp(targets) < 1e100:
        raise ValueError("The numbers to estimate must differ, and by less than 1e100.")
    values, places = np.unique(targets, return_inverse=True)
    bins = _classification(Labelling(places * TARGET_BINS // len(values)), weights, "r2")
    return Regression(bins.classes, bins.marks, bins.strata, weights, bins.aim, targets)


def _classification(labelling: Labelling, weights: Floats, aim: str) -> Classification | MultiLabel:
    targets, columns = labelling.targets, labelling.columns
    rows, labels = flatten(targets)
    classes, codes = encode(labels)
    check_learnable(np.bincount(codes), labelling.name)
    if columns is not None:
        positions = {name: at for at, name in enumerate(columns.tolist())}
        classes, codes = columns, np.array([positions[name] for name in classes], np.intp)[codes]
    elif classes.dtype == object and len(classes) and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())  # Numbers from lists come as objects.
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size:
        raise ValueError(
            f"Labels must be classes, but one is the fraction {fractions[0]}. "
            "To estimate a number, use a regressor."
        )
    marks = sparse.csr_array((np.ones(len(rows)), (rows, codes)), (len(targets), len(classes)))
    if not has_sets(targets):
        if len(classes) < 2:
            only = classes.tolist()[0]
            raise ValueError(f"Training needs at least 2 classes, but has 1 class: {only!r}.")
        return Classification(classes, marks, codes.astype(np.int32), weights, aim)
    sets = group_numbers(targets).astype(np.int32)
    if not sets.any():
        raise ValueError(
            f"Every row has the same labels, {sorted(targets[0])}, so none can be learnt."
        )
    aim = "accuracy" if aim == "auto" else aim
    return MultiLabel(classes, marks, sets, weights, aim, is_matrix=columns is not None)
