"""What the models that chose their own settings offer, once they are fitted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from softmargin._core.arguments import Floats
from softmargin.estimators import parameters as rules
from softmargin.estimators.saving import Savable
from softmargin.models import explanation
from softmargin.models.decisions import Abstention, Estimate, ManyLabels, OneLabel, top_classes
from softmargin.models.explanation import Explanation
from softmargin.models.features import Term
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.selection.scoring import evaluate_predictions
from softmargin.tuning.records import read_tuned, tuned_record
from softmargin.tuning.tuner import Suspect, TunedModel

SCORES = {"classification": "accuracy", "multilabel": "micro_f1", "regression": "r2"}


def _has_classes(model: "Tuned") -> bool:
    return not hasattr(model, "_fit") or hasattr(model, "classes_")


class Tuned(Savable):
    _fit: TunedModel
    n_jobs: int | None

    def predict(self, X: Any, *, precision: float | None = None) -> Any:
        """An array of each row's label or estimate, or several labels in the form that `fit` got.

        With `precision`, a label that falls short of `abstention(precision).threshold` is
        withheld: it becomes None, or is left out of its list.
        """
        decision = self._fitted.model.decision
        least = None if precision is None else self.abstention(precision).threshold
        if isinstance(decision, ManyLabels):
            if decision.is_matrix:
                return 1 * self._map_outputs(X, partial(decision.marks, least_probability=least))
            return self._map_outputs(X, partial(decision.predict, least_probability=least)).tolist()
        if least is None:
            return self._map_outputs(X, decision.predict)
        return self._map_outputs(X, partial(self._labeller.predict, least_probability=least))

    @available_if(_has_classes)
    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class. Two classes get one score, positive for the second."""
        scores = self._map_outputs(X, self._labeller.scores)
        return scores[:, 1] if self._labeller.outputs < len(self.classes_) else scores

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, calibrated on the validation rows."""
        return self._map_outputs(X, self._labeller.probabilities)

    def top_k(self, X: Any, k: int = 3) -> tuple[NDArray[Any], Floats]:
        """Each row's k most probable labels, and their probabilities, the highest first."""
        top = self._map_outputs(
            X, partial(top_classes, self._labeller, count=rules.checked_count(k, "k"))
        )
        return self.classes_[top["position"]], top["value"]

    def abstention(self, precision: float) -> Abstention:
        """The threshold for `predict(X, precision=precision)`, and its precision and coverage."""
        return self._fitted.model.abstention(precision)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, micro-F1 for lists of labels, or R² for estimates."""
        task = self._fitted.model.decision.task
        report = evaluate_predictions(y, self.predict(X), sample_weight=sample_weight, task=task)
        return report.metrics[SCORES[task]] or 0.0

    def explain(self, row: Any, label: Any = None) -> Explanation:
        """The terms that make up one text's score for a label, by default the most probable.

        For a model of several columns, `row` maps their names to values.
        """
        model = self._fitted.model
        if len(getattr(row, "shape", ())) != 2:
            row = {name: [cell] for name, cell in row.items()} if hasattr(row, "items") else [row]
        if (rows := model.features.rows(row)).size != 1:
            raise ValueError(f"explain takes one row, but got {rows.size}.")
        return explanation.explain(model, rows, label)

    def top_terms(self, count: int = 10, *, characters: bool = False) -> dict[Any, list[Term]]:
        """For each class, the words that speak most for it, and character n-grams on request."""
        return explanation.top_terms(
            self._fitted.model, rules.checked_count(count, "count"), characters
        )

    def likely_mislabelled(self, count: int = 20) -> list[Suspect]:
        """The training rows whose labels the other rows contradict most. Up to 1,000 are kept."""
        return self._fitted.suspects(rules.checked_count(count, "count"))

    @property
    def classes_(self) -> NDArray[Any]:
        return self._labeller.classes

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self._fitted.settings)

    @property
    def trials_(self) -> list[dict[str, Any]]:
        return [settings | {"score": score} for settings, score in self._fitted.trials]

    @property
    def validation_score_(self) -> float | None:
        return self._fitted.score

    @property
    def notes_(self) -> list[str]:
        return list(self._fitted.notes)

    @property
    def converged_(self) -> bool:
        return self._fitted.shortfall is None

    @property
    def thresholds_(self) -> Floats:
        if not isinstance(decision := self._fitted.model.decision, ManyLabels):
            raise AttributeError("Only a model of lists of labels has thresholds_.")
        return decision.thresholds

    @property
    def n_features_in_(self) -> int:
        if not (width := self._fitted.model.features.given):
            raise AttributeError("Only a model of a matrix has n_features_in_.")
        return width

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not (names := self._fitted.model.features.names):
            raise AttributeError("The rows did not come in a table with named columns.")
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    @property
    def _fitted(self) -> TunedModel:
        if not hasattr(self, "_fit"):
            check_is_fitted(self)
        return self._fit

    @property
    def _labeller(self) -> OneLabel | ManyLabels:
        if isinstance(decision := self._fitted.model.decision, Estimate):
            raise AttributeError("This model estimates a number, and has no classes.")
        return decision

    def _map_outputs(self, X: Any, function: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        model = self._fit.model
        return model.map_outputs(model.features.rows(X), self.n_jobs, function)

    def _record(self) -> Fields:
        return super()._record() | tuned_record(self._fit)

    def _restore(self, record: Record) -> None:
        self._fit = read_tuned(record)


class TableModel(Tuned):
    """A model that `softmargin train` made of a table or an svmlight file, as `load` returns it.

    It reads a data frame, or a matrix if it came from svmlight. Its other attributes are
    `TextClassifier`'s. A model that estimates a number has no classes or probabilities.

    Attributes
    ----------
    feature_names_in_ : ndarray
        The columns that it reads from a data frame.
    n_features_in_ : int
        Only for svmlight: the width of the matrix.
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> None:
        """Raises TypeError, since only the command trains such a model."""
        raise TypeError("A TableModel is trained by the command `softmargin train`.")

    def _check_parameters(self) -> None:
        rules.check_parameters(self, {"n_jobs": rules.THREADS})
