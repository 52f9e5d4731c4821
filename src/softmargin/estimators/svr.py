"""Kernel support vector regression."""

from typing import ClassVar

from softmargin.estimators import parameters as rules
from softmargin.estimators.base import Regressing
from softmargin.estimators.kernel import KernelChoice, KernelEstimator
from softmargin.training.kernel import KernelFit


class SVR(Regressing[KernelFit], KernelEstimator):
    """Kernel support vector regression, for dense or sparse rows.

    It minimises ½‖w‖² + C Σ sᵢ max(0, |yᵢ − w·φ(xᵢ) − b| − ε), where φ is the kernel's feature
    map and sᵢ is the row's weight. The other parameters, and the attributes that are not about
    classes, are `SVC`'s. ``tol`` is in the units of y.

    Parameters
    ----------
    C : float, default=1.0
        The cost of errors beyond ε. ``inf`` allows none.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    """

    _formulation = "regression"
    _rules: ClassVar = rules.KERNEL | {
        "C": rules.POSITIVE_OR_INFINITE,
        "epsilon": rules.NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time


class NuSVR(Regressing[KernelFit], KernelEstimator):
    """Kernel support vector regression that finds its own ε.

    The attributes, and the other parameters, are `SVR`'s.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows have an error beyond ε.
    C : float, default=1.0
        The cost of such errors.
    """

    _formulation = "nu_regression"
    _rules: ClassVar = rules.KERNEL | {"C": rules.POSITIVE, "nu": rules.FRACTION}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time
