"""Linear support vector regression."""

from typing import ClassVar

import numpy as np

from softmargin.estimators import parameters as rules
from softmargin.estimators.base import Regressing
from softmargin.estimators.linear import LinearEstimator
from softmargin.training.linear_fit import LinearFit


class LinearSVR(Regressing[LinearFit], LinearEstimator):
    """Linear support vector regression, for dense or sparse rows.

    It minimises ½‖w‖² + C Σ sᵢ ξᵢ, with ξᵢ² for the squared loss, where
    ξᵢ = max(0, |yᵢ − w·xᵢ − b| − ε) and sᵢ is the row's weight.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    C : float, default=1.0
        The cost of larger errors.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether ξᵢ is squared.
    tol, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter, n_jobs, max_time
        As for `LinearSVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights w.
    intercept_ : ndarray of shape (1,)
        The intercept b.
    support_, dual_gap_, converged_, n_iter_, n_features_in_, feature_names_in_
        As for `LinearSVC`.
    """

    _rules: ClassVar = rules.LINEAR | {
        "epsilon": rules.NON_NEGATIVE,
        "C": rules.POSITIVE,
        "loss": rules.one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: str | bool = "auto",
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time
