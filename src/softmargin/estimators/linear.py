"""The linear support vector classifier."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from softmargin._core.arguments import Floats, Integers, Matrix
from softmargin.estimators import parameters as rules
from softmargin.estimators.base import MarginClassifier, read_only, warn_unless_converged
from softmargin.estimators.validation import ClassWeight, labelled_rows
from softmargin.models.inputs import checked_matrix
from softmargin.models.machines import LinearMachines
from softmargin.training.linear import LinearFit, LinearSettings, fit_linear


class LinearSVC(MarginClassifier):
    """Linear support vector classifier, for dense or sparse rows.

    Each machine minimises ½‖w‖² + C Σ sᵢ ξᵢ, with ξᵢ² for the squared hinge, where
    yᵢ (w·xᵢ + b) ≥ 1 − ξᵢ and sᵢ is the row's weight.

    Parameters
    ----------
    penalty : {"l2"}, default="l2"
        The norm of w.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Ignored by the ranking machine, which has a hinge of its own.
    dual : "auto" or bool, default="auto"
        Has no effect: the solver is chosen from the data.
    tol : float, default=1e-3
        The relative duality gap (P − D) / P that each machine must reach.
    C : float, default=1.0
        The cost of slack. ``inf`` is the hard margin.
    multi_class : {"ovr", "ovo", "crammer_singer"}, default="ovr"
        One-against-all, pairwise voting, or one ranking machine.
    fit_intercept : bool, default=True
        Whether there is an intercept b.
    intercept_scaling : float or None, default=None
        None leaves b free. A number s adds ½ (b / s)² to the objective, as in LIBLINEAR.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each row of a class.
    verbose : bool or int, default=0
        Show a progress bar on standard error.
    random_state : int, RandomState or None, default=None
        Seeds the order of the rows. None is a fixed seed.
    max_iter : int, default=1000
        The most passes over the rows, plus Newton steps, for one machine.
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape of X and the same machines.
    n_jobs : int or None, default=None
        Threads. None is every allowed core. The model does not depend on it.
    max_time : float or None, default=None
        Seconds after which the model so far is returned, with a warning.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray or sparse array of shape (n_outputs, n_features)
        One row for two classes; otherwise one for each class, or for each pair.
    intercept_ : ndarray of shape (n_outputs,)
    support_ : ndarray
        The rows with a non-zero dual variable in any machine, in rising order.
    margin_ : float or ndarray
        The width 2 / ‖w‖ of the one machine, or of each.
    dual_gap_ : float
        The worst machine's relative duality gap.
    converged_ : bool
    n_iter_ : int
        The most iterations that a machine took.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if X had column names.
    """

    _rules: ClassVar = rules.SHARED_RULES | {
        "penalty": rules.one_of("l2"),
        "loss": rules.one_of("squared_hinge", "hinge"),
        "dual": rules.one_of("auto") | rules.BOOLEAN,
        "multi_class": rules.one_of("ovr", "ovo", "crammer_singer"),
        "fit_intercept": rules.BOOLEAN,
        "intercept_scaling": rules.NONE | rules.POSITIVE,
        "max_iter": rules.integer(0),
        "warm_start": rules.BOOLEAN,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-3,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X. A weight of k counts as k copies of a row."""
        supervisor = self._begin_fit()
        data = labelled_rows(X, y, sample_weight, self.class_weight, supervisor.threads)
        settings = LinearSettings(
            C=float(self.C),
            loss=self.loss,
            multi_class=self.multi_class,
            fit_intercept=self.fit_intercept,
            intercept_scaling=self.intercept_scaling,
            tol=self.tol,
            max_iter=self.max_iter,
            seed=self._seed(),
        )
        previous = getattr(self, "_fit", None) if self.warm_start else None
        fit = fit_linear(data, settings, supervisor, previous)

        self._adopt(X, data.x.shape[1], fit.classifier, fit.convergence)
        self._fit: LinearFit = fit
        self._shows_sparse = False
        self.dual_gap_ = fit.convergence.worst_error
        self.n_iter_ = int(fit.convergence.outcomes.iterations.max())
        warn_unless_converged(fit.convergence)
        return self

    @property
    def coef_(self) -> Any:
        coefficients = self._machines.coefficients()
        return read_only(sparse.csr_array(coefficients) if self._shows_sparse else coefficients)

    @coef_.setter
    def coef_(self, coefficients: Any) -> None:
        array: Any = coefficients if sparse.issparse(coefficients) else np.asarray(coefficients)
        expected = self._machines.weights.shape[::-1]
        if array.shape != expected:
            raise ValueError(f"coef_ must have shape {expected}, not {array.shape}.")
        self._replace_machines(weights=checked_matrix(array.T.copy(), 1, distinct_columns=True)[0])

    @property
    def intercept_(self) -> Floats:
        return self._machines.intercepts

    @intercept_.setter
    def intercept_(self, intercepts: ArrayLike) -> None:
        values = np.broadcast_to(np.asarray(intercepts, np.float64), self.intercept_.shape)
        self._replace_machines(intercepts=values.copy())

    @property
    def support_(self) -> Integers:
        check_is_fitted(self)
        counts = np.bincount(self._fit.duals.array().indices)
        return np.flatnonzero(counts).astype(np.int32)

    @property
    def margin_(self) -> float | Floats:
        squared_norms = self._machines.squared_norms()
        is_one_machine = self._fit.strategy.is_ranking or len(squared_norms) == 1
        with np.errstate(divide="ignore"):
            margins: Floats = 2 / np.sqrt(squared_norms.sum() if is_one_machine else squared_norms)
        return float(margins) if is_one_machine else margins

    def sparsify(self) -> Self:
        """Store the weights, and show ``coef_``, as a sparse array."""
        self._replace_machines(weights=Matrix.of(sparse.csr_array(self._machines.weights.array())))
        self._shows_sparse = True
        return self

    def densify(self) -> Self:
        """Store the weights, and show ``coef_``, as a dense array."""
        if self._machines.weights.is_sparse:
            self._replace_machines(weights=Matrix.of(self._machines.weights.array().toarray()))
        self._shows_sparse = False
        return self

    @property
    def _machines(self) -> LinearMachines:
        check_is_fitted(self)
        return self._fit.machines

    def _replace_machines(self, **changes: Any) -> None:
        machines = replace(self._machines, **changes)
        self._classifier = replace(self._classifier, machines=machines)
        self._fit = replace(self._fit, classifier=self._classifier, machines=machines)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31 - 1))
        return int(self.random_state or 0)
