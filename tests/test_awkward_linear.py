"""Each fit ends within its tolerance, or says truly how far off it is, or refuses clearly.

A gap g claims that no machine has an objective below (1 − g) times ours. Clarabel's machine, a
tighter fit and the zero machine each try to. `pytest --awkward=5000` runs that many problems.
"""

import re
import warnings
from collections import Counter

import awkward
import numpy as np
import pytest
from problems import FORMULATIONS, INTERCEPTS
from reference import Tube, machines_of
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from softmargin import LinearSVC, LinearSVR

MODELS = [
    *(LinearSVC(**formulation) for formulation in FORMULATIONS.values()),
    LinearSVC(penalty="l1"),
    LinearSVR(),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1),
]


def model_for(problem):
    rng = np.random.default_rng(problem.seed)
    intercept = rng.choice([{}, *INTERCEPTS.values()])
    return clone(MODELS[rng.integers(len(MODELS))]).set_params(C=problem.C, **intercept)


def fit(model, problem):
    """Return the text of the warning, if there is one."""
    y = problem.target if isinstance(model, LinearSVR) else problem.labels
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(problem.X, y, problem.weights)
    return "".join(str(warning.message) for warning in caught)


def machines(model, problem):
    weights = np.ones(len(problem.labels)) if problem.weights is None else problem.weights
    if isinstance(model, LinearSVR):
        return [
            (Tube(model, problem.dense, problem.target, weights), model.coef_, model.intercept_)
        ]
    return list(machines_of(model, problem.dense, problem.labels, weights))


def assert_gap_is_true(model, problem):
    tighter = clone(model).set_params(tol=1e-8, max_iter=300)
    fit(tighter, problem)
    pairs = zip(machines(model, problem), machines(tighter, problem), strict=True)
    for (margins, coef, intercept), (_, *tight) in pairs:
        rivals = [tight, (0 * coef, 0 * intercept), margins.best_guess()]
        best = min(margins.objective(*rival, np.longdouble) for rival in rivals)
        reached = margins.objective(coef, intercept, np.longdouble)
        assert (1 - model.dual_gap_ - 1e-6) * reached <= best, (problem, model, reached, best)


def outcome_of(problem):
    model = model_for(problem)
    warning = fit(model, problem)
    assert model.converged_ == (model.dual_gap_ <= model.tol) == (not warning), (problem, model)
    assert not warning or re.search(
        rf"gap is {model.dual_gap_:.3g}( at most)?, .* because", warning
    )
    assert_gap_is_true(model, problem)
    return "warned" if warning else "converged"


def test_awkward_problems_end_honestly(seeds):
    outcomes = Counter(outcome_of(awkward.problem(seed)) for seed in seeds)
    print(outcomes)
    assert outcomes["converged"] >= 0.8 * len(seeds)


def test_ordinary_problems_converge(seeds):
    for seed in seeds[::2]:
        assert outcome_of(awkward.ordinary(seed)) == "converged", seed


@pytest.mark.parametrize("seed", [376, 601, 606, 853, 2218, 2684, 3218, 3975, 4974])
def test_gap_counts_the_rounding_of_large_terms_that_cancel(seed):
    outcome_of(awkward.problem(seed))
