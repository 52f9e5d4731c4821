"""What the kernel estimators share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from softmargin._core.arguments import Floats
from softmargin.estimators.base import Estimator, Scorer, shown
from softmargin.estimators.validation import as_array
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.machines import LinearMachines
from softmargin.models.trees import Machines
from softmargin.training.data import TrainingRows
from softmargin.training.kernel import KernelFit, KernelSettings, fit_kernel
from softmargin.training.multiclass import Strategy
from softmargin.training.records import kernel_fit_record, read_kernel_fit
from softmargin.training.supervision import Supervisor

KernelChoice = str | Callable[[Any, Any], Any]
KERNEL_VALUES_AT_A_TIME = 2**24


class KernelEstimator(Estimator[KernelFit]):
    """A callable kernel is a precomputed one, whose matrices the estimator makes itself."""

    _formulation: ClassVar[str]
    kernel: KernelChoice

    @property
    def intercept_(self) -> Floats:
        return self._fitted.machines.intercepts

    @property
    def support_vectors_(self) -> Any:
        return shown(self._fitted.support_vectors.array())

    @property
    def dual_coef_(self) -> Any:
        fit = self._fitted
        duals, classes = fit.duals.array().T.tocoo(), fit.strategy.classes
        if fit.strategy.is_pairwise:
            # A support vector's column lists its rivals in order, skipping its own class.
            own = np.repeat(np.arange(classes), fit.support_counts)[duals.col]
            rival = fit.strategy.subproblems.sum(axis=1)[duals.row] - own
            places = (rival - (rival > own), duals.col)
            duals = sparse.coo_array((duals.data, places), (classes - 1, len(fit.support)))
        return shown(duals if fit.support_vectors.is_sparse else duals.toarray())

    @property
    def coef_(self) -> Any:
        fit = self._fitted
        if fit.kernel.name != "linear" or not isinstance(fit.machines, LinearMachines):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return shown(fit.machines.weights.array().T, as_sparse=fit.support_vectors.is_sparse)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _training_table(self, X: Any) -> Any:
        if callable(self.kernel):
            return _kernel_values(self.kernel, X, X)
        table = as_array(X)
        if self.kernel == "precomputed" and sparse.issparse(table):
            raise TypeError("Sparse precomputed kernels are not supported. Pass a dense matrix.")
        return table

    def _settings(self) -> KernelSettings:
        parameters = self._parameters_for(KernelSettings)
        if callable(self.kernel):
            parameters["kernel"] = "precomputed"
        return KernelSettings(self._formulation, **parameters)

    def _train(self, data: TrainingRows, supervisor: Supervisor, *, may_resume: bool) -> KernelFit:
        return fit_kernel(data, self._settings(), supervisor)

    def _adopt(self, X: Any, data: TrainingRows, fit: KernelFit) -> None:
        super()._adopt(X, data, fit)
        self._against = (self.kernel, X) if callable(self.kernel) else None
        if not self._against:
            self.n_features_in_ = data.x.shape[1]
        self.shape_fit_ = getattr(X, "shape", data.x.shape[: 1 if self._against else 2])

    def _take(self, fit: KernelFit) -> None:
        super()._take(fit)
        self.support_ = fit.support
        self.n_support_ = fit.support_counts
        self.kkt_violation_ = fit.convergence.worst_error
        self.fit_status_ = int(not self.converged_)
        iterations = fit.convergence.outcomes.iterations
        self.n_iter_ = iterations if fit.strategy.classes > 1 else int(iterations[0])

    def _check_savable(self) -> None:
        super()._check_savable()
        if self._against:
            raise ValueError("The model cannot be saved: it was fitted with a callable 'kernel'.")

    def _recorded_attributes(self) -> list[str]:
        return [*super()._recorded_attributes(), "_against"]

    def _training_record(self) -> Fields:
        fields = kernel_fit_record(self._fit) | {"rows": int(self.shape_fit_[0])}
        return fields | {"callable_kernel": self._against} if self._against else fields

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        if self._against:  # The machines' features are then the training rows.
            del self.n_features_in_

    def _restore_training(self, record: Record, machines: Machines, strategy: Strategy) -> None:
        self._take(read_kernel_fit(record, machines, strategy))
        self._against = record.fields.get("callable_kernel") if record.is_state else None
        self.shape_fit_ = (record.integer("rows"), machines.features)

    def _score(self, X: Any, scorer: Scorer) -> NDArray[Any]:
        width = self._fitted.machines.features
        if not self._against:
            return super()._score(X, scorer)
        kernel, training_rows = self._against
        is_plain = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if hasattr(X, "shape") and not (is_plain and X.shape[1:] == self.shape_fit_[1:]):
            validate_data(self, X, skip_check_array=True, reset=False, ensure_2d=len(X.shape) == 2)
        rows, step = _length(X), max(1, KERNEL_VALUES_AT_A_TIME // width)
        sliceable = X.tocsr() if hasattr(X, "tocsr") else X
        chunks = [X] if rows <= step else (sliceable[at : at + step] for at in range(0, rows, step))
        tables = (_kernel_values(kernel, chunk, training_rows) for chunk in chunks)
        return np.concatenate([scorer(*self._checked(table)) for table in tables])


def _length(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _kernel_values(kernel: Callable[[Any, Any], Any], X: Any, Z: Any) -> Any:
    values = kernel(X, Z)
    values = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if values.shape != (_length(X), _length(Z)):
        raise ValueError(
            f"The kernel must return a matrix of shape {(_length(X), _length(Z))}, "
            f"but returned one of shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return values
