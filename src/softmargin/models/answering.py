"""A model's answers at the operating point that a user asks for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.inputs import Inputs
from softmargin.models.decisions import ManyLabels, Marks, OneLabel
from softmargin.models.model import Model
from softmargin.models.operating_points import ClassCurves


class Demands(NamedTuple):
    precision: float | None = None
    recall: Mapping[Any, float] | None = None
    allow_empty: bool = False

    @property
    def has_promises(self) -> bool:
        return self.precision is not None or bool(self.recall)


class Answerer:
    """Gives a label or None for each row, or several labels as a list or `as_marks`."""

    def __init__(self, model: Model, demands: Demands, *, as_marks: bool = False) -> None:
        self._model, self._decision, self._as_marks = model, model.decision, as_marks
        if demands.allow_empty:
            if not isinstance(self._decision, ManyLabels):
                raise ValueError("`allow_empty` is for a model of several labels a row.")
            self._decision = replace(self._decision, needs_one=False)
        self._least: Floats | float | None = None
        if demands.precision is not None:
            self._least = model.tuned_curves.precision_thresholds(demands.precision)
        self._claims = {} if demands.recall is None else _recall_thresholds(model, demands.recall)

    def answer(self, rows: Inputs, n_jobs: int | None) -> NDArray[Any]:
        chunks = self._model.chunks(rows, n_jobs)
        return np.concatenate([self.of_outputs(part, outputs, n_jobs) for part, outputs in chunks])

    def of_outputs(self, rows: Inputs, outputs: Floats, n_jobs: int | None) -> NDArray[Any]:
        decision = self._decision
        if isinstance(decision, ManyLabels):
            marks = self._marks(decision, outputs)
            marks[self._blind_rows(rows, n_jobs)] = False
            return 1 * marks if self._as_marks else decision.lists(marks)
        if not isinstance(decision, OneLabel) or (self._least is None and not self._claims):
            return decision.predict(outputs)
        probabilities = decision.probabilities(outputs)
        winners, is_claimed = self._winners(decision.scores(outputs), probabilities)
        labels: NDArray[Any] = decision.classes.take(winners)
        if self._least is not None:
            is_sure = (probabilities >= self._least)[np.arange(len(winners)), winners]
            labels = labels.astype(object)
            labels[~(is_sure | is_claimed)] = labels[self._blind_rows(rows, n_jobs)] = None
        return labels

    def _winners(
        self, scores: Floats, probabilities: Floats
    ) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """A class with a recall gets the rows that reach its threshold, and no others."""
        if 0 < len(self._claims) < scores.shape[1]:
            scores = scores.copy()
            scores[:, list(self._claims)] = -np.inf
        winners, is_claimed = scores.argmax(axis=1), np.zeros(len(scores), bool)
        for position, threshold in self._claims.items():
            is_own = (probabilities[:, position] >= threshold) & ~is_claimed
            winners[is_own], is_claimed[is_own] = position, True
        return winners, is_claimed

    def _marks(self, decision: ManyLabels, outputs: Floats) -> Marks:
        marks = decision.marks(outputs)
        if self._least is not None:
            least = np.broadcast_to(self._least, marks.shape)
            marks[marks] = decision.probabilities(outputs[marks]) >= least[marks]
        for position, threshold in self._claims.items():
            marks[:, position] = decision.probabilities(outputs[:, position]) >= threshold
        return marks

    def _blind_rows(self, rows: Inputs, n_jobs: int | None) -> NDArray[np.intp]:
        """Those whose answer would come from the intercepts alone, and is to be withheld."""
        if self._least is None or not isinstance(self._model.curve, ClassCurves):
            return np.zeros(0, np.intp)
        return self._model.features.blind_rows(rows, self._model.supervision(rows, n_jobs))


def _recall_thresholds(model: Model, recall: Mapping[Any, float]) -> dict[int, float]:
    if not isinstance(recall, Mapping):
        raise ValueError(f"recall must be a dict such as {{label: 0.9}}, but is {recall!r:.50}.")
    thresholds = {}
    for label, rate in recall.items():
        curves, position = model.tuned_curves, model.position_of(label)
        if (threshold := curves.recall_threshold(position, rate)) is None:
            raise ValueError(
                f"No validation row had the label {label!r:.50}, so its recall is unknown."
            )
        thresholds[position] = threshold
    return thresholds
