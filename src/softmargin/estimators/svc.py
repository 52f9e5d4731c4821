"""The kernel support vector classifiers."""

from typing import Any, ClassVar

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.estimators import parameters as rules
from softmargin.estimators.base import Classifying, margins_of
from softmargin.estimators.kernel import KernelChoice, KernelEstimator
from softmargin.estimators.validation import ClassWeight
from softmargin.training.kernel import KernelFit

RULES = (
    rules.KERNEL
    | rules.CLASSIFIER
    | {
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "break_ties": rules.BOOLEAN,
    }
)


class KernelClassifier(Classifying[KernelFit], KernelEstimator):
    decision_function_shape: str

    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class, or pair. Two classes get one score."""
        strategy = self._fitted.strategy
        if self.decision_function_shape == "ovr" or strategy.classes == 2:
            return super().decision_function(X)
        if not strategy.is_pairwise:
            raise ValueError("decision_function_shape='ovo' needs a model with multi_class='ovo'.")
        return self._outputs(X)

    @property
    def margin_(self) -> float | Floats:
        return margins_of(self._fitted.squared_norms)


class SVC(KernelClassifier):
    """Kernel support vector classifier, for dense or sparse rows.

    Each machine minimises ½‖w‖² + C Σ sᵢ ξᵢ, where yᵢ (w·φ(xᵢ) + b) ≥ 1 − ξᵢ, φ is the
    kernel's feature map and sᵢ is the row's weight.

    Parameters
    ----------
    C : float, default=1.0
        The cost of slack. ``inf`` is the hard margin.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        exp(−γ‖x − z‖²), x·z, (γ x·z + coef0)^degree or tanh(γ x·z + coef0). With
        "precomputed", X holds kernel values against the training rows. A callable returns
        that matrix for two sets of rows.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : float, "scale" or "auto", default="scale"
        "auto" is 1 / n_features, and "scale" divides that by the variance of X's entries.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Set aside rows that look settled. It changes the speed, not the tolerance.
    probability : bool, default=False
        Also fit a calibration, on held-out rows, for ``predict_proba``.
    tol : float, default=1e-3
        The largest violation of the KKT conditions that may remain.
    cache_size : float or None, default=None
        A bound in megabytes on kernel values kept between steps. None is an eighth of the
        memory that the process may use.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each row of a class.
    verbose : bool or int, default=False
        Show a progress bar on standard error.
    max_iter : int, default=-1
        The most steps for one machine. -1 is max(10⁷, 100 × rows).
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A score for each class, or for each pair of classes.
    break_ties : bool, default=False
        Has no effect: ``predict`` is always the argmax of the classes' scores.
    random_state : int, RandomState or None, default=None
        Seeds the choice of rows to hold out for ``probability``. None is a fixed seed.
    multi_class : {"ovo", "ovr", "crammer_singer"}, default="ovo"
        Pairwise voting, one-against-all, or one ranking machine.
    n_jobs : int or None, default=None
        Threads. None is every allowed core. The model does not depend on it.
    max_time : float or None, default=None
        Seconds after which the model so far is returned, with a warning.

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
        The sorted labels, and the factor on the weights of each one's rows.
    support_ : ndarray of shape (n_support_vectors,)
        The rows with a non-zero dual variable, by class.
    support_vectors_ : ndarray or sparse matrix of shape (n_support_vectors, n_features)
        Those rows of X.
    n_support_ : ndarray of shape (n_classes,)
        How many of them each class has.
    dual_coef_ : ndarray or sparse matrix
        yᵢ αᵢ, with a column for each support vector. Pairwise machines have scikit-learn's
        n_classes − 1 rows, and the others a row for each class.
    intercept_ : ndarray of shape (n_outputs,)
        One for two classes; otherwise one for each pair, or for each class.
    coef_ : ndarray or sparse matrix of shape (n_outputs, n_features)
        Only for the linear kernel.
    margin_ : float or ndarray
        The width 2 / ‖w‖ of the one machine, or of each.
    kkt_violation_ : float
        The worst machine's.
    converged_ : bool
        Whether every machine reached `tol`.
    fit_status_ : int
        0 if converged, else 1.
    n_iter_ : ndarray of shape (n_machines,)
        The steps that each machine took.
    shape_fit_ : tuple
        The shape of X.
    n_features_in_ : int
        The width of X.
    feature_names_in_ : ndarray
        Only if X had column names.
    """

    _formulation = "classification"
    _rules: ClassVar = RULES | {
        "C": rules.POSITIVE_OR_INFINITE,
        "multi_class": rules.MULTICLASS_METHOD,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.multi_class = multi_class
        self.n_jobs = n_jobs
        self.max_time = max_time


class NuSVC(KernelClassifier):
    """Kernel support vector classifier, steered by a share of the rows in place of a cost.

    More than two classes vote in pairs. The attributes, and the other parameters, are `SVC`'s.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of a machine's rows lie inside its margin, and at least this share
        are support vectors. It cannot pass twice the smaller class's share.
    """

    _formulation = "nu_classification"
    _rules: ClassVar = RULES | {"nu": rules.FRACTION}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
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
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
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
