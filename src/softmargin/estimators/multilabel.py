"""What lets a linear classifier take several labels a row, as a 0/1 matrix."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from softmargin.estimators import validation
from softmargin.estimators.base import sparse_type
from softmargin.estimators.out_of_core import OutOfCoreClassifier
from softmargin.models.decisions import ManyLabels, OneLabel
from softmargin.models.file import model_pieces, pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.trees import Machines
from softmargin.training.data import TrainingRows
from softmargin.training.multiclass import LabelStrategy, Strategy
from softmargin.training.supervision import Supervisor
from softmargin.tuning.calibration_fits import fit_label_calibration


class MultiLabelClassifier(OutOfCoreClassifier):
    multi_class: str
    # The pickles of release 0.1.0 lack these two.
    _many_labels: ManyLabels | None = None
    _predicts_sparse = False

    def predict(self, X: Any) -> Any:
        """Give each row the class with the highest score.

        After a fit on a 0/1 matrix, it is a 0/1 matrix of the scores above 0, sparse if y was.
        """
        if (decision := self._many_labels) is None:
            return super().predict(X)
        if not self._predicts_sparse:
            return self._map_outputs(X, decision.marks).astype(np.int64)
        rows = self._map_outputs(X, lambda outputs: _packed(decision.marks(outputs)))
        offsets = np.cumsum([0, *map(len, rows)])
        entries = np.ones(offsets[-1], np.int64), np.concatenate(rows.tolist()), offsets
        return sparse_type()(entries, shape=(len(rows), decision.outputs))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that get their label, or exactly their labels."""
        if self._many_labels is None:
            return super().score(X, y, sample_weight)
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes_matrix = self.multi_class in ("ovr", "tree") and self.class_weight is None
        tags.classifier_tags.multi_label = takes_matrix
        return tags

    @property
    def _decision(self) -> OneLabel | ManyLabels:
        return self._many_labels or super()._decision

    def _has_probabilities(self) -> bool:
        if self._many_labels is None:
            return super()._has_probabilities()
        return self._many_labels.bends is not None

    def _label(self, rows: TrainingRows, y: ArrayLike | None) -> TrainingRows:
        if (marks := validation.label_matrix(y, rows.x.shape[0])) is None:
            return super()._label(rows, y)
        if self.multi_class not in ("ovr", "tree"):
            raise ValueError(
                f"multi_class={self.multi_class!r} needs one class for each row, but y is a matrix "
                "of labels. Use 'ovr' or 'tree'."
            )
        if self.class_weight is not None:
            raise ValueError(
                "class_weight needs one class for each row, but y is a matrix of labels. Use "
                "sample_weight, or compare decision_function with thresholds of your own."
            )
        return replace(rows.with_label_sets(marks), is_y_sparse=sparse.issparse(y))

    def _fit_extras(self, data: TrainingRows, supervisor: Supervisor) -> dict[str, Any]:
        if data.label_sets is None:
            extras = super()._fit_extras(data, supervisor)
            return extras | {"_many_labels": None, "_predicts_sparse": False}
        count = data.label_sets.shape[0]
        decision = ManyLabels(np.arange(count), np.zeros(count), False, 1.0, 0.0, is_matrix=True)
        if self.probability:
            train = partial(self._train, may_resume=False)
            decision = fit_label_calibration(decision, data, train, supervisor, self._seed())
        return self._attributes_for(decision) | {"_predicts_sparse": data.is_y_sparse}

    @staticmethod
    def _attributes_for(decision: ManyLabels) -> dict[str, Any]:
        return {
            "classes_": decision.classes,
            "class_weight_": np.ones(decision.outputs),
            "_calibration": None,
            "_many_labels": decision,
        }

    def _recorded_attributes(self) -> list[str]:
        return [*super()._recorded_attributes(), "_many_labels", "_predicts_sparse"]

    def _role_record(self) -> Fields:
        if self._many_labels is None:
            return super()._role_record()
        return {
            "decision": model_pieces.decision_record(self._many_labels),
            "machines": pieces.machines_record(self._fit.machines),
            "predicts_sparse": self._predicts_sparse,
        }

    def _restore_role(self, record: Record) -> tuple[Machines, Strategy]:
        if "decision" not in record:
            self._many_labels, self._predicts_sparse = None, False
            return super()._restore_role(record)
        record["decision"].choice("type", "many_labels")
        decision = model_pieces.read_decision(record["decision"])
        assert isinstance(decision, ManyLabels)
        for name, value in self._attributes_for(decision).items():
            setattr(self, name, value)
        self._predicts_sparse = record.field("predicts_sparse", bool)
        method = record["training"].choice("method", "ovr", "tree")
        machines = pieces.read_machines(record["machines"], decision.outputs)
        return machines, LabelStrategy(method, 2, np.zeros(decision.outputs))


def _packed(marks: NDArray[np.bool_]) -> NDArray[np.object_]:
    """An array of each row's labels."""
    return np.fromiter(map(np.flatnonzero, marks), object, len(marks))
