"""What is to be learnt (a label, several, or a number), how to train for it, and how to judge."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Longs, Matrix
from softmargin.data.groups import group_numbers
from softmargin.data.labels import Labelling, as_numbers, check_learnable, encode, flatten, has_sets
from softmargin.data.splits import rarest_labels
from softmargin.data.weights import balancing_weights
from softmargin.models import metrics
from softmargin.models.decisions import Estimate, ManyLabels, Marks, OneLabel, PrecisionCurve
from softmargin.models.outputs import class_scores, evidence_of, output_count, scores_at_a_time
from softmargin.training.data import TrainingRows
from softmargin.training.multiclass import NEVER
from softmargin.tuning import thresholds
from softmargin.tuning.calibration import MAX_SCORES, calibrate, usual_calibration


class Verdict(NamedTuple):
    score: float  # the aim; higher is better
    credits: Floats  # how right each row is, on the score's scale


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
            if value in ("ranking", "crammer_singer", "ovo", "balanced"):
                raise ValueError(f"{name}={value!r} needs one class for each row.")

    def under(self, multi_class: str) -> Self:
        """As it reads the outputs of that method's machines."""
        return self

    def members(self, rows: Longs) -> Matrix:
        """Classes × all rows, with the entries of these rows."""
        marks = self.marks[rows].T.tocsr()
        return Matrix.of(sparse.csr_array((marks.data, rows[marks.indices], marks.indptr)))

    def validation_weights(self, rows: Longs) -> Floats:
        """Capped, so that no few rows decide alone."""
        return np.minimum(self.weights[rows], HEAVIEST_IN_VALIDATION)

    def truth(self, rows: Longs) -> Marks:
        return np.asarray(self.marks[rows].toarray(), bool)

    def classes_absent_from(self, rows: Longs) -> list[Any]:
        is_absent = (self.marks[rows].sum(axis=0) == 0) & (self.marks.sum(axis=0) > 0)
        return list(self.classes[is_absent].tolist())

    def can_train(self, rows: Longs) -> bool:
        return len(rows) > 0 and bool(np.ptp(self.strata[rows]))

    def _curve(
        self, decision: OneLabel | ManyLabels, outputs: Floats, rows: Longs
    ) -> PrecisionCurve:
        marks = decision.marks(outputs)
        chunks = np.array_split(outputs, 1 + outputs.size // scores_at_a_time())
        probabilities = np.concatenate([decision.probabilities(chunk) for chunk in chunks])
        weights = self.validation_weights(rows)[marks.nonzero()[0]]
        return thresholds.precision_curve(probabilities[marks], self.truth(rows)[marks], weights)


@dataclass(frozen=True, eq=False)
class Classification(BaseTask):
    pairwise: bool = False

    @property
    def outputs(self) -> int:
        return output_count(len(self.classes), self.pairwise)

    @property
    def needless_settings(self) -> set[str]:
        return {"class_weight"} if self.aim == "accuracy" else set()

    def check(self, pinned: dict[str, Any]) -> None:
        pass

    def under(self, multi_class: str) -> Self:
        return replace(self, pairwise=multi_class == "ovo" and len(self.classes) > 2)

    def label(self, data: TrainingRows, rows: Longs, *, balanced: bool) -> TrainingRows:
        labels, weights = self.strata[rows], self.weights[rows]
        count = len(self.classes)
        return replace(
            data,
            labels=labels,
            classes=self.classes,
            sample_weights=weights,
            class_weights=balancing_weights(labels, weights, count) if balanced else np.ones(count),
        )

    def judge(self, outputs: Floats, rows: Longs) -> Verdict:
        scores = class_scores(outputs, len(self.classes), self.pairwise)
        guesses: Any = scores.argmax(axis=1)
        labels, weights = self.strata[rows], self.validation_weights(rows)
        credits = 1.0 * (guesses == labels)
        if self.aim == "accuracy":
            return Verdict(metrics.accuracy(labels, guesses, weights), credits)
        hits, actual, claimed = (
            np.bincount(classes, amounts, len(self.classes))
            for classes, amounts in [
                (labels, weights * credits),
                (labels, weights),
                (guesses, weights),
            ]
        )
        return Verdict(metrics.macro_f1(hits, actual + claimed), credits)

    def decision(self, outputs: Floats, rows: Longs) -> tuple[OneLabel, PrecisionCurve]:
        """Calibrated on the outputs of rows that were held out, if there are any."""
        every_class = np.ones(len(self.classes), bool)
        step = 1 + len(rows) * len(self.classes) // min(MAX_SCORES, scores_at_a_time())
        scores, labels = outputs[::step].copy(), self.strata[rows[::step]]
        # A rare class that the machines never saw stands for those that the model will not have
        # seen. One that merely began late says nothing of the model.
        is_untrained = scores < NEVER / 2
        is_telling = np.ones(len(labels), bool)
        if is_untrained.any():
            is_rare = np.bincount(self.strata)[labels] <= RARE
            is_telling = is_rare | ~is_untrained[np.arange(len(labels)), labels]
            scores[is_untrained] = np.median(scores[~is_untrained])
        calibration = usual_calibration(every_class)
        if is_telling.any():
            evidence = evidence_of(scores[is_telling], len(self.classes), self.pairwise)
            features, weights = (
                evidence.features().transpose(1, 2, 0),
                self.validation_weights(rows[::step]),
            )
            calibration = calibrate(features, labels[is_telling], weights[is_telling], every_class)
        decision = OneLabel(self.classes, calibration, self.pairwise)
        return decision, self._curve(decision, outputs, rows)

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
        truth, weights = self.truth(rows), self.validation_weights(rows)
        marks = self._uncalibrated(outputs, rows).marks(outputs)
        hits, sizes = truth & marks, truth.astype(np.int8) + marks
        totals = [np.einsum("i,ik->k", weights, counts) for counts in (hits, sizes)]
        if self.aim == "accuracy":
            totals = [total.sum(keepdims=True) for total in totals]
        credits = 1 - (truth != marks).sum(axis=1) / np.maximum(sizes.sum(axis=1), 1)
        return Verdict(metrics.macro_f1(*totals), credits)

    def decision(self, outputs: Floats, rows: Longs) -> tuple[ManyLabels, PrecisionCurve]:
        slope, offset = thresholds.best_logistic(
            outputs, self.truth(rows), self.validation_weights(rows)
        )
        decision = replace(self._uncalibrated(outputs, rows), slope=slope, offset=offset)
        return decision, self._curve(decision, outputs, rows)

    def label_issues(self, outputs: Floats, rows: Longs) -> LabelIssues:
        truth = self.truth(rows)
        margins = np.where(truth, outputs, -outputs)
        worst = margins.argmin(axis=1)
        is_given = truth[np.arange(len(rows)), worst]
        given, suggested = np.where(is_given, worst, -1), np.where(is_given, -1, worst)
        return LabelIssues(rows, given, suggested, margins.min(axis=1))

    def _uncalibrated(self, outputs: Floats, rows: Longs) -> ManyLabels:
        needs_one = bool(np.diff(self.marks.indptr).all())
        cuts = thresholds.best_thresholds(
            outputs,
            self.truth(rows),
            self.validation_weights(rows),
            needs_one,
            by_label=self.aim != "accuracy",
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
        if pinned.get("loss", REGRESSION_LOSS) != REGRESSION_LOSS:
            raise ValueError(f"loss={pinned['loss']!r} is for classes, not for numbers.")

    def label(self, data: TrainingRows, rows: Longs, *, balanced: bool) -> TrainingRows:
        return replace(data, targets=self.targets[rows], sample_weights=self.weights[rows])

    def judge(self, outputs: Floats, rows: Longs) -> Verdict:
        """R², but against the variance of all rows, which a few held-out ones could lack."""
        credits = 1 - ((outputs[:, 0] - self.targets[rows]) / self.spread) ** 2
        return Verdict(float(np.average(credits, weights=self.validation_weights(rows))), credits)

    def decision(self, outputs: Floats, rows: Longs) -> tuple[Estimate, None]:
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
    return MultiLabel(classes, marks, sets, weights, aim, is_matrix=columns is not None)
