"""The kernel support vector classifier."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from softmargin._core.arguments import Floats
from softmargin.estimators import parameters as rules
from softmargin.estimators.base import MarginClassifier, read_only, warn_unless_converged
from softmargin.estimators.validation import ClassWeight, labelled_rows
from softmargin.models.machines import LinearMachines
from softmargin.training.kernel import KernelFit, KernelSettings, fit_kernel


class SVC(MarginClassifier):
    """Kernel support vector classifier, for dense or sparse rows.

    Each machine minimises ½‖w‖² + C Σ sᵢ ξᵢ, where yᵢ (w·φ(xᵢ) + b) ≥ 1 − ξᵢ, φ is the
    kernel's feature map and sᵢ is the row's weight. More than two classes vote in pairs.

    Parameters
    ----------
    C : float, default=1.0
        The cost of slack. ``inf`` is the hard margin.
    kernel : {"rbf", "linear", "poly", "sigmoid"}, default="rbf"
        exp(−γ‖x − z‖²), x·z, (γ x·z + coef0)^degree or tanh(γ x·z + coef0).
    degree : int, default=3
    gamma : float, "scale" or "auto", default="scale"
        "auto" is 1 / n_features, and "scale" divides that by the variance of X's entries.
    coef0 : float, default=0.0
    shrinking : bool, default=True
        Set aside rows that look settled. It changes the speed, not the tolerance.
    tol : float, default=1e-3
        The largest violation of the KKT conditions that may remain.
    cache_size : float or None, default=None
        A bound in megabytes on kernel values kept between steps. This solver keeps none.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each row of a class.
    verbose : bool or int, default=False
        Show a progress bar on standard error.
    max_iter : int, default=-1
        The most two-variable steps for one machine. -1 is max(10⁷, 100 × rows).
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A score for each class, or for each pair of classes.
    break_ties : bool, default=False
        Has no effect: ``predict`` is always the argmax of the classes' scores.
    random_state : int, RandomState or None, default=None
        Has no effect: the solver draws no random numbers.
    n_jobs : int or None, default=None
        Threads. None is every allowed core. The model does not depend on it.
    max_time : float or None, default=None
        Seconds after which the model so far is returned, with a warning.

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_support_vectors,)
        The rows with a non-zero dual variable, by class.
    support_vectors_ : ndarray or sparse array of shape (n_support_vectors, n_features)
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray of shape (n_classes − 1, n_support_vectors)
        yᵢ αᵢ, in scikit-learn's layout.
    intercept_ : ndarray of shape (n_pairs,)
    coef_ : ndarray of shape (n_pairs, n_features)
        Only for the linear kernel.
    margin_ : float or ndarray
        The width 2 / ‖w‖ of the one machine, or of each.
    kkt_violation_ : float
        The worst machine's.
    converged_ : bool
    fit_status_ : int
        0 if converged, else 1.
    n_iter_ : ndarray of shape (n_pairs,)
    shape_fit_ : tuple
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if X had column names.
    """

    _rules: ClassVar = rules.SHARED_RULES | {
        "kernel": rules.one_of("rbf", "linear", "poly", "sigmoid"),
        "degree": rules.integer(0, 2**31 - 1),
        "gamma": rules.one_of("scale", "auto") | rules.NON_NEGATIVE,
        "coef0": rules.FINITE,
        "shrinking": rules.BOOLEAN,
        "cache_size": rules.NONE | rules.POSITIVE,
        "max_iter": rules.integer(-1),
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "break_ties": rules.BOOLEAN,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of X. A weight of k counts as k copies of a row."""
        supervisor = self._begin_fit()
        data = labelled_rows(X, y, sample_weight, self.class_weight, supervisor.threads)
        settings = KernelSettings(
            C=float(self.C),
            kernel=self.kernel,
            gamma=self.gamma,
            coef0=self.coef0,
            degree=self.degree,
            tol=self.tol,
            max_iter=self.max_iter,
            shrinking=self.shrinking,
        )
        fit = fit_kernel(data, settings, supervisor)

        self._adopt(X, data.x.shape[1], fit.classifier, fit.convergence)
        self._fit: KernelFit = fit
        self.class_weight_ = data.class_weights
        self.support_ = fit.support
        self.n_support_ = fit.support_counts
        self.kkt_violation_ = fit.convergence.worst_error
        self.fit_status_ = int(not self.converged_)
        self.n_iter_ = fit.convergence.outcomes.iterations
        self.shape_fit_ = data.x.shape
        with np.errstate(divide="ignore"):
            margins = 2 / np.sqrt(np.maximum(fit.squared_norms, 0))
        self.margin_ = float(margins[0]) if len(margins) == 1 else margins
        warn_unless_converged(fit.convergence)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class, or pair. Two classes get one score."""
        if self.decision_function_shape == "ovr" or len(getattr(self, "classes_", ())) <= 2:
            return super().decision_function(X)
        x, threads = self._rows_to_score(X)
        return self._classifier.machines.scores(x, threads)

    @property
    def intercept_(self) -> Floats:
        check_is_fitted(self)
        return self._classifier.machines.intercepts

    @property
    def support_vectors_(self) -> Any:
        check_is_fitted(self)
        return self._fit.expansion.support_vectors.array()

    @property
    def dual_coef_(self) -> Any:
        check_is_fitted(self)
        # A support vector's column lists its rivals in order, skipping its own class.
        duals = self._fit.expansion.duals.array().tocoo()
        own = np.repeat(np.arange(len(self.classes_)), self.n_support_)[duals.row]
        rival = np.add(*np.triu_indices(len(self.classes_), 1))[duals.col] - own
        table = np.zeros((len(self.classes_) - 1, len(self.support_)))
        table[rival - (rival > own), duals.row] = duals.data
        return read_only(table)

    @property
    def coef_(self) -> Any:
        check_is_fitted(self)
        if not isinstance(self._classifier.machines, LinearMachines):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return read_only(self._classifier.machines.coefficients())
