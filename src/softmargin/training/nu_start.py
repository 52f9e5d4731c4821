"""Linear machines whose duals nearly solve a ν problem.

ν-regression is ε-regression at the ε where Σ |β| = ν Σ C. That sum falls as ε grows.
"""

from dataclasses import replace

import numpy as np

from softmargin.training.data import TrainingRows
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.supervision import Supervisor

MAX_FITS = 12


def fit_for_nu_regression(
    data: TrainingRows, settings: LinearSettings, nu: float, supervisor: Supervisor
) -> LinearFit:
    """Alternates between w and the best ε for it, which leaves a share ν outside the tube."""
    assert data.targets is not None
    costs, epsilon = data.costs(settings.C), 0.0
    for _ in range(MAX_FITS):
        fit = fit_linear(data, replace(settings, epsilon=epsilon), supervisor)
        excess = np.abs(fit.duals.values).sum(dtype=float) - nu * costs.sum()
        if abs(excess) <= 4 * costs.max() or supervisor.is_out_of_time:
            break
        errors = np.abs(fit.machines.scores(data.x, supervisor.threads)[:, 0] - data.targets)
        last, epsilon = epsilon, np.quantile(errors, 1 - nu, weights=costs, method="inverted_cdf")
        if np.isclose(epsilon, last, rtol=1e-6, atol=0):
            break
    return fit
