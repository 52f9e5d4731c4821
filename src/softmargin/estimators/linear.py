"""What the linear estimators share."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from softmargin._core.arguments import Floats, Integers, Matrix
from softmargin.data.matrices import checked_matrix
from softmargin.estimators.base import Estimator, shown
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.trees import Machines
from softmargin.training.data import TrainingRows
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.multiclass import Strategy
from softmargin.training.records import linear_fit_record, read_linear_fit
from softmargin.training.supervision import Supervisor


class LinearEstimator(Estimator[LinearFit]):
    @property
    def coef_(self) -> Any:
        coefficients = self._fitted.flat.coefficients()
        if self._fit.strategy.classes == 1 and not self._shows_sparse:
            coefficients = coefficients[0]
        return shown(coefficients, as_sparse=self._shows_sparse)

    @coef_.setter
    def coef_(self, coefficients: Any) -> None:
        array: Any = coefficients if sparse.issparse(coefficients) else np.atleast_2d(coefficients)
        expected = self._fitted.flat.weights.shape[::-1]
        if array.shape != expected:
            raise ValueError(f"coef_ must have shape {expected}, not {array.shape}.")
        self._replace_machines(weights=checked_matrix(array.T.copy(), 1, distinct_columns=True)[0])

    @property
    def intercept_(self) -> Floats:
        return self._fitted.flat.intercepts

    @intercept_.setter
    def intercept_(self, intercepts: ArrayLike) -> None:
        values = np.broadcast_to(np.asarray(intercepts, np.float64), self.intercept_.shape)
        self._replace_machines(intercepts=values.copy())

    @property
    def support_(self) -> Integers:
        if not self._fitted.duals.shape[1]:
            raise AttributeError("A label tree, or a model from shards, does not list its rows.")
        rows = self._fitted.duals.array().indices
        is_dense = self._fit.duals.shape[1] <= 16 * len(rows)  # Counting is faster than sorting.
        return (np.flatnonzero(np.bincount(rows)) if is_dense else np.unique(rows)).astype(np.int32)

    def sparsify(self) -> Self:
        """Store the weights, and show ``coef_``, as a sparse matrix."""
        weights = self._fitted.flat.weights.array()
        self._replace_machines(weights=Matrix.of(sparse.csr_array(weights)))
        self._shows_sparse = True
        return self

    def densify(self) -> Self:
        """Store the weights, and show ``coef_``, as a dense array."""
        weights = self._fitted.flat.weights
        if weights.is_sparse:
            self._replace_machines(weights=Matrix.of(weights.array().toarray()))
        self._shows_sparse = False
        return self

    def _replace_machines(self, **changes: Any) -> None:
        self._fit = replace(self._fit, machines=replace(self._fit.flat, **changes))

    def _settings(self) -> LinearSettings:
        return LinearSettings(**self._parameters_for(LinearSettings), seed=self._seed())

    def _train(self, data: TrainingRows, supervisor: Supervisor, *, may_resume: bool) -> LinearFit:
        resumes = may_resume and getattr(self, "warm_start", False) and hasattr(self, "_fit")
        return fit_linear(data, self._settings(), supervisor, self._fit if resumes else None)

    def _take(self, fit: LinearFit) -> None:
        super()._take(fit)
        self._shows_sparse = False
        self.n_features_in_ = fit.machines.features
        self.dual_gap_ = fit.convergence.worst_error
        self.n_iter_ = int(fit.convergence.outcomes.iterations.max())

    def _recorded_attributes(self) -> list[str]:
        return [*super()._recorded_attributes(), "_shows_sparse"]

    def _training_record(self) -> Fields:
        return linear_fit_record(self._fit) | {"sparsified": self._shows_sparse}

    def _restore_training(self, record: Record, machines: Machines, strategy: Strategy) -> None:
        self._take(read_linear_fit(record, machines, strategy))
        self._shows_sparse = record.field("sparsified", bool)
