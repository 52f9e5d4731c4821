"""Each fit ends within its tolerance, or says truly how far off it is, or refuses clearly.

A gap g claims that no machine has an objective below (1 − g) times ours. Clarabel's machine, a
tighter fit and the zero machine each try to. `pytest --awkward=5000` runs that many problems.
"""

import re
import warnings
from collections import Counter
from functools import partial

import awkward
import numpy as np
import pytest
from problems import FORMULATIONS, INTERCEPTS
from reference import Tube, machines_of
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from softmargin import LinearSVC, LinearSVR
from softmargin.io import DiskMatrix
from softmargin.training import plan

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


def fit(model, problem, storage=lambda X: X):
    """Return the text of the warning, if there is one."""
    y = problem.target if isinstance(model, LinearSVR) else problem.labels
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(storage(problem.X), y, problem.weights)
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


def outcome_of(problem, model=None, training=fit):
    model = model or model_for(problem)
    warning = training(model, problem)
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


def one_against_all(problem, **options):
    rng = np.random.default_rng(problem.seed)
    loss, intercept = rng.choice(["hinge", "squared_hinge"]), rng.choice([{}, *INTERCEPTS.values()])
    return LinearSVC(C=problem.C, loss=str(loss), **intercept, **options)


def forced(**fields):
    def training(model, problem):
        with plan.forcing(**fields):
            return fit(model, problem)

    return training


def on_disk(X):
    """In two blocks."""
    matrix, X = DiskMatrix(dtype=X.dtype), sparse.csr_array(X)
    matrix.append(X[: X.shape[0] // 2])
    matrix.append(X[X.shape[0] // 2 :])
    return matrix


PATHS = {
    "usual": (model_for, fit),
    "descent": (one_against_all, forced(solver="descent")),
    "short_lists": (
        partial(one_against_all, multi_class="crammer_singer"),
        forced(solver="short_lists"),
    ),
    "disk": (partial(one_against_all, max_iter=30), partial(fit, storage=on_disk)),
}


@pytest.mark.parametrize("path", PATHS)
def test_every_path_is_honest_where_float32_is_allowed(seeds, path, monkeypatch):
    monkeypatch.setattr(plan, "MIN_WORK_FOR_FLOAT32", 0)
    model_of, training = PATHS[path]
    problems = [*map(awkward.problem, seeds[::2]), *map(awkward.ordinary, seeds[::8])]
    outcomes = Counter(outcome_of(problem, model_of(problem), training) for problem in problems)
    print(outcomes)
    assert outcomes["converged"] >= len(problems) / 4


@pytest.mark.parametrize("seed", [376, 601, 606, 853, 2218, 2684, 3218, 3975, 4974])
def test_gap_counts_the_rounding_of_large_terms_that_cancel(seed):
    outcome_of(awkward.problem(seed))
