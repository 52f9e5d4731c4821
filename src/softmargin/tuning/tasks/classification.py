"""The task of giving each row one class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Integers, Longs
from softmargin.data.labels import Targets, named
from softmargin.data.weights import weights_of_classes
from softmargin.models import metrics
from softmargin.models.calibration import Calibration
from softmargin.models.decisions import OneLabel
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
from softmargin.tuning.calibration import MAX_SCORES, calibrate, usual_calibration
from softmargin.tuning.tasks.base import BaseTask, LabelIssues, Truth, Verdict

RARE = 2  # rows of a class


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
