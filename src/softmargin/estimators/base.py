"""What the classifiers share."""

import warnings
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from softmargin._core.arguments import Floats, Matrix
from softmargin.estimators.parameters import Rule, check_parameters
from softmargin.estimators.validation import as_array
from softmargin.models.classifier import Classifier
from softmargin.models.inputs import checked_matrix
from softmargin.models.resources import thread_count
from softmargin.training.convergence import Convergence
from softmargin.training.supervision import Supervisor


class MarginClassifier(ClassifierMixin, BaseEstimator):
    """A fit works on locals, and changes the estimator only once it has succeeded."""

    _rules: ClassVar[dict[str, Rule]]
    _classifier: Classifier
    n_jobs: int | None
    max_time: float | None
    verbose: int

    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class. Two classes get one score, positive for the second."""
        x, threads = self._rows_to_score(X)
        return self._classifier.scores(x, threads)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row the class with the highest score."""
        x, threads = self._rows_to_score(X)
        return self._classifier.predict(x, threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_classifier")

    def _begin_fit(self) -> Supervisor:
        check_parameters(self, self._rules)
        return Supervisor(thread_count(self.n_jobs), self.max_time, bool(self.verbose))

    def _adopt(self, X: Any, width: int, classifier: Classifier, convergence: Convergence) -> None:
        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = width
        self._classifier = classifier
        self.classes_ = classifier.classes
        self.converged_ = convergence.converged

    def _rows_to_score(self, X: Any) -> tuple[Matrix, int]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        array = as_array(X)
        is_plain = array is X and not hasattr(self, "feature_names_in_")
        if not is_plain or array.shape[-1] != self.n_features_in_:
            validate_data(self, X, skip_check_array=True, reset=False)
        threads = thread_count(self.n_jobs)
        distinct_columns = self._classifier.machines.needs_distinct_columns
        x, _ = checked_matrix(array, threads, distinct_columns=distinct_columns)
        if x.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {x.shape[1]} features, but {self.n_features_in_} are needed.")
        return x, threads


def warn_unless_converged(convergence: Convergence) -> None:
    if not convergence.converged:
        warnings.warn(convergence.shortfall(), ConvergenceWarning, stacklevel=3)


def read_only(array: Any) -> Any:
    """Arrays built on access are copies, so an edit must fail rather than vanish."""
    (array if isinstance(array, np.ndarray) else array.data).flags.writeable = False
    return array
