"""The one-class support vector machine."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from softmargin._core.arguments import Floats
from softmargin.estimators import parameters as rules
from softmargin.estimators.kernel import KernelChoice, KernelEstimator


class OneClassSVM(OutlierMixin, KernelEstimator):
    """Finds a region that holds most of the rows, to detect new ones that lie outside it.

    The other parameters, and the attributes that are not about classes, are `SVC`'s.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows lie outside, and at least this share are support vectors.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        ``score_samples`` less ``decision_function``.
    """

    _formulation = "one_class"
    _rules: ClassVar = rules.KERNEL | {"nu": rules.FRACTION}

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """Score each row: positive inside the region, negative outside."""
        return self._outputs(X)[:, 0]

    def score_samples(self, X: Any) -> Floats:
        """The score without its intercept."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """1 for a row inside the region, −1 for one outside."""
        return np.where(self.decision_function(X) > 0, 1, -1)
