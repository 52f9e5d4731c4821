"""What all the estimators share, and what each of their roles adds."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from softmargin._core.arguments import Floats, Matrix
from softmargin.data.matrices import checked_matrix, viewed_matrix
from softmargin.estimators import scores, validation
from softmargin.estimators.parameters import Rule, check_parameters, checked_count
from softmargin.estimators.saving import Savable
from softmargin.models.calibration import Calibration
from softmargin.models.decisions import ManyLabels, OneLabel
from softmargin.models.file import pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.file.values import labels_record, read_labels
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.model import OfOutputs, map_matrix
from softmargin.models.outputs import highest
from softmargin.models.trees import Machines, TreeMachines
from softmargin.system.resources import thread_count
from softmargin.training.data import TrainingRows
from softmargin.training.kernel import KernelFit
from softmargin.training.linear_fit import LinearFit
from softmargin.training.multiclass import Strategy
from softmargin.training.records import read_strategy
from softmargin.training.supervision import Supervisor
from softmargin.tuning.calibration_fits import fit_calibration

Scorer = Callable[[Matrix, int], NDArray[Any]]


class Estimator[Fit: (LinearFit, KernelFit)](Savable, ABC):
    _rules: ClassVar[dict[str, Rule]]
    _fit: Fit
    n_jobs: int | None
    max_time: float | None
    verbose: int

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train on the rows of X. A weight of k counts as k copies of a row."""
        self._check_parameters()
        threads = thread_count(self.n_jobs)
        supervisor = Supervisor(threads, self.max_time, bool(self.verbose))
        data, train = self._prepare(X, y, sample_weight, threads)
        return self._fit_rows(X, data, supervisor, train)

    def _prepare(
        self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None, threads: int
    ) -> tuple[TrainingRows, Callable[[Supervisor], Fit]]:
        """The checked rows, and the way to train on them."""
        rows = validation.weighted_rows(self._training_table(X), sample_weight, threads)
        data = self._label(rows, y)
        return data, partial(self._train, data, may_resume=True)

    def _fit_rows(
        self, X: Any, data: TrainingRows, supervisor: Supervisor, train: Callable[[Supervisor], Fit]
    ) -> Self:
        """The rest of `fit`. A search enters here, with its own way to train."""
        extras = self._fit_extras(data, supervisor)
        fit = train(supervisor)
        if not fit.convergence.converged:
            warnings.warn(fit.convergence.shortfall(), ConvergenceWarning, stacklevel=3)

        # Only now does the estimator change.
        self._adopt(X, data, fit)
        for name, value in extras.items():
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    @abstractmethod
    def _train(self, data: TrainingRows, supervisor: Supervisor, *, may_resume: bool) -> Fit: ...

    @abstractmethod
    def _training_record(self) -> Fields:
        """What the fit has besides the machines."""

    @abstractmethod
    def _restore_training(self, record: Record, machines: Machines, strategy: Strategy) -> None: ...

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _training_table(self, X: Any) -> Any:
        return validation.as_array(X)

    def _label(self, rows: TrainingRows, y: ArrayLike | None) -> TrainingRows:
        return rows

    def _fit_extras(self, data: TrainingRows, supervisor: Supervisor) -> dict[str, Any]:
        """Attributes that a role adds to those of the machines."""
        return {}

    def _adopt(self, X: Any, data: TrainingRows, fit: Fit) -> None:
        if validation.has_names(X, self._names) and getattr(X, "ndim", 0) == 2:
            self.n_features_in_ = X.shape[1]
        else:
            validate_data(self, X, skip_check_array=True)
        self._take(fit)

    def _take(self, fit: Fit) -> None:
        """Set the attributes that follow from a fit, whether it is new or loaded."""
        self._fit = fit
        self.converged_ = fit.convergence.converged

    def _record(self) -> Fields:
        fields = super()._record() | self._role_record() | {"training": self._training_record()}
        if hasattr(self, "feature_names_in_"):
            fields["feature_names"] = labels_record(np.asarray(self.feature_names_in_))
        return fields

    def _restore(self, record: Record) -> None:
        machines, strategy = self._restore_role(record)
        self._restore_training(record["training"], machines, strategy)
        self.n_features_in_ = machines.features
        if "feature_names" in record:
            self.feature_names_in_ = read_labels(record["feature_names"], machines.features)

    def _role_record(self) -> Fields:
        """What prediction needs."""
        return {"machines": pieces.machines_record(self._fit.machines)}

    def _restore_role(self, record: Record) -> tuple[Machines, Strategy]:
        machines = pieces.read_machines(record["machines"], outputs=1)
        return machines, read_strategy(record["training"], 1, pairwise=False)

    @property
    def _fitted(self) -> Fit:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fit

    @property
    def _names(self) -> NDArray[Any] | None:
        return getattr(self, "feature_names_in_", None)

    def _parameters_for(self, settings: Any) -> dict[str, Any]:
        """Those of our parameters that a settings class has a field for."""
        return {f.name: getattr(self, f.name) for f in fields(settings) if f.name in self._rules}

    def _seed(self) -> int:
        return seed_of(getattr(self, "random_state", None))

    def _score(self, X: Any, scorer: Scorer) -> NDArray[Any]:
        """Check X, and return scorer(rows, threads)."""
        table = validation.as_array(X)
        x, threads = self._checked(table)
        try:
            if not validation.has_names(X, self._names) or x.shape[1] != self.n_features_in_:
                validate_data(self, X, skip_check_array=True, reset=False)
            if x.shape[1] != self._fit.machines.features:
                raise ValueError(f"X has {x.shape[1]} features, not {self._fit.machines.features}.")
            return scorer(x, threads)
        except ValueError:
            checked_matrix(table, threads, distinct_columns=False)  # which can name the row
            raise

    def _checked(self, table: Any) -> tuple[Matrix, int]:
        if not isinstance(self._fitted.machines, KernelMachines):
            threads = thread_count(self.n_jobs) if table.shape[0] > 1 else 1
            return viewed_matrix(table, threads), threads
        threads = thread_count(self.n_jobs)
        return checked_matrix(table, threads, distinct_columns=True)[0], threads

    def _outputs(self, X: Any) -> Floats:
        return self._score(X, self._fitted.machines.scores)


def _offers_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class Classifying[Fit: (LinearFit, KernelFit)](ClassifierMixin, Estimator[Fit]):
    class_weight: validation.ClassWeight
    probability: bool
    classes_: NDArray[Any]
    class_weight_: Floats
    _calibration: Calibration | None

    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class. Two classes get one score, positive for the second."""
        if self._fitted.strategy.is_pairwise:
            return self._map_outputs(X, self._decision.scores)
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] < len(self.classes_) else outputs

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row the class with the highest score."""
        machines = self._fitted.machines
        if isinstance(machines, LinearMachines) and not self._fit.strategy.is_pairwise:
            winners = self._score(X, machines.winners)  # which holds no scores
            return np.asarray(self.classes_.take(winners))
        if isinstance(machines, TreeMachines):
            return np.asarray(self.top_k(X, 1)[0][:, 0])
        return self._map_outputs(X, self._decision.predict)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that get their label."""
        return scores.accuracy(y, self.predict(X), sample_weight)

    def top_k(self, X: Any, k: int = 3) -> tuple[NDArray[Any], Floats]:
        """Each row's k best classes and their scores, without holding every class's score.

        These are scores even with `probability=True`. Tuned models give probabilities here.
        """
        count, machines = checked_count(k, "k"), self._fitted.machines
        if isinstance(machines, TreeMachines):
            top = self._score(X, partial(machines.top, count=count))
        else:
            decision = self._decision
            top = self._map_outputs(X, lambda outputs: highest(decision.scores(outputs), count))
        return self.classes_[top["position"]], top["value"]

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability. The predicted class has the highest."""
        logarithms: Floats = self.predict_log_proba(X)
        np.exp(logarithms, out=logarithms)
        return logarithms

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        if not self._has_probabilities():
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._score(X, self._log_probabilities)

    def _has_probabilities(self) -> bool:
        return self._one_label.calibration is not None

    def _log_probabilities(self, x: Matrix, threads: int) -> Floats:
        of_outputs = partial(self._decision.log_probabilities, threads=threads)
        return map_matrix(self._fit.machines, of_outputs, x, threads)

    @property
    def _decision(self) -> OneLabel | ManyLabels:
        return self._one_label

    @property
    def _one_label(self) -> OneLabel:
        pairwise = self._fitted.strategy.is_pairwise
        return OneLabel(self.classes_, self._calibration, pairwise)

    def _map_outputs(self, X: Any, function: OfOutputs) -> NDArray[Any]:
        return self._score(X, partial(map_matrix, self._fitted.machines, function))

    def _label(self, rows: TrainingRows, y: ArrayLike | None) -> TrainingRows:
        return validation.with_classes(rows, y, self.class_weight)

    def _fit_extras(self, data: TrainingRows, supervisor: Supervisor) -> dict[str, Any]:
        def train(fold: TrainingRows, share: Supervisor) -> tuple[Machines, OneLabel]:
            # The last fit has seen the rows that are held out.
            fit = self._train(fold, share, may_resume=False)
            return fit.machines, OneLabel(fold.classes, None, fit.strategy.is_pairwise)

        calibration = (
            fit_calibration(data, train, supervisor, self._seed()) if self.probability else None
        )
        return {
            "classes_": data.classes,
            "class_weight_": data.class_weights,
            "_calibration": calibration,
        }

    def _recorded_attributes(self) -> list[str]:
        return [*super()._recorded_attributes(), "_calibration"]

    def _role_record(self) -> Fields:
        decision = pieces.one_label_record(self._one_label)
        return decision | super()._role_record() | {"class_weights": self.class_weight_}

    def _restore_role(self, record: Record) -> tuple[Machines, Strategy]:
        decision = pieces.read_one_label(record)
        self.classes_, self._calibration = decision.classes, decision.calibration
        count = len(decision.classes)
        machines = pieces.read_machines(record["machines"], decision.outputs)
        self.class_weight_ = record.floats("class_weights", (count,), least=0)
        return machines, read_strategy(record["training"], count, pairwise=decision.pairwise)


class Regressing[Fit: (LinearFit, KernelFit)](RegressorMixin, Estimator[Fit]):
    def predict(self, X: Any) -> Floats:
        """Estimate each row's target."""
        return self._outputs(X)[:, 0]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², the share of the targets' variance that the estimates explain."""
        return scores.r_squared(y, self.predict(X), sample_weight)

    def _label(self, rows: TrainingRows, y: ArrayLike | None) -> TrainingRows:
        return validation.with_targets(rows, y)


def seed_of(state: Any) -> int:
    return int(state.randint(2**31 - 1) if isinstance(state, np.random.RandomState) else state or 0)


def margins_of(squared_norms: Floats) -> float | Floats:
    """The width 2 / ‖w‖ of the one machine, or of each."""
    with np.errstate(divide="ignore"):
        margins: Floats = 2 / np.sqrt(np.maximum(squared_norms, 0))
    return float(margins[0]) if len(margins) == 1 else margins


def sparse_type() -> Any:
    """The class of sparse results that scikit-learn is set to."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array if wants_array else sparse.csr_matrix


def shown(array: Any, *, as_sparse: bool = False) -> Any:
    """An attribute that is built on access. It is read-only, since an edit would be lost."""
    if as_sparse or not isinstance(array, np.ndarray):
        array = sparse_type()(array)
        array.sort_indices()
        array.data = shown(array.data)
        return array
    array = array.view()
    array.flags.writeable = False
    return array
