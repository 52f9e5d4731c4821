"""A fit meets its tolerance, or warns truly of how far off it is, or is refused with a reason."""

import re
import warnings
from collections import Counter
from itertools import combinations

import awkward
import numpy as np
import pytest
from reference import dense
from sklearn.exceptions import ConvergenceWarning

from softmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MACHINES = {
    "pairwise": lambda C, nu: SVC(C=C, decision_function_shape="ovo"),
    "one-against-all": lambda C, nu: SVC(C=C, multi_class="ovr"),
    "ranking": lambda C, nu: SVC(C=C, multi_class="crammer_singer"),
    "NuSVC": lambda C, nu: NuSVC(nu=nu, decision_function_shape="ovo"),
    "SVR": lambda C, nu: SVR(C=C),
    "NuSVR": lambda C, nu: NuSVR(C=C, nu=nu),
    "OneClassSVM": lambda C, nu: OneClassSVM(nu=nu),
}
KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear"},
    {"kernel": "poly", "coef0": 1.0},
    {"kernel": "rbf", "gamma": "auto"},
    {"kernel": "sigmoid"},
]
REFUSALS = "kernel overflows|nu is infeasible"
each_machine = pytest.mark.parametrize("machine", MACHINES)


def weights_of(problem):
    return np.ones(len(problem.labels)) if problem.weights is None else problem.weights


def model_for(machine, problem):
    nu = np.random.default_rng(problem.seed).uniform(0.1, 0.9)
    if machine == "NuSVC":
        totals = np.bincount(problem.labels, weights_of(problem))
        nu *= 2 * totals.min() / (totals.min() + totals.max())
    model = MACHINES[machine](problem.C, nu)
    model.set_params(n_jobs=1, **KERNELS[problem.seed % len(KERNELS)])
    return model


def precise_kernel(model, problem):
    """In extended precision. Where Σβ = 0, a linear kernel's origin is free."""
    X, weights = problem.dense.astype(np.longdouble), weights_of(problem)
    mean = np.average(X.mean(axis=1), weights=weights)
    variance = np.average(((X - mean) ** 2).mean(axis=1), weights=weights)
    gamma = 1 / X.shape[1] if model.gamma == "auto" else 1 / (X.shape[1] * variance or 1)
    if model.kernel == "rbf":
        return np.exp(-gamma * ((X[:, None] - X) ** 2).sum(axis=2))
    if model.kernel == "linear":
        X -= 0 if isinstance(model, OneClassSVM) else np.median(X[weights > 0], axis=0)
        return X @ X.T
    argument = gamma * (X @ X.T) + model.coef0
    return argument**model.degree if model.kernel == "poly" else np.tanh(argument)


def machines_of(model, problem):
    """Yield each machine's β, and the sign of each row in it, which is 0 for one left out."""
    labels, classes = problem.labels, problem.labels.max() + 1
    duals = np.zeros((model.dual_coef_.shape[0], len(labels)))
    duals[:, model.support_] = dense(model.dual_coef_)
    if len(duals) == 1:
        yield duals[0], 2 * labels - 1
    elif len(duals) == classes:
        yield from ((beta, 2 * (labels == k) - 1) for k, beta in enumerate(duals))
    else:
        for first, second in combinations(range(classes), 2):
            own, rival = labels == first, labels == second
            yield own * duals[second - 1] + rival * duals[first], 1 * own - rival


def spread(rising, can_rise, falling, can_fall):
    return max(rising[can_rise].max(initial=-np.inf) - falling[can_fall].min(initial=np.inf), 0)


def boxed(gradient, beta, signs, costs):
    """The violation where 0 ≤ sign · β ≤ cost."""
    lower, upper = -costs * (signs < 0), costs * (signs > 0)
    return spread(gradient, beta < upper, gradient, beta > lower)


def tube(residuals, beta, costs, epsilon):
    rising, falling = (
        residuals + np.where(side, -epsilon, epsilon) for side in (beta >= 0, beta > 0)
    )
    return spread(rising, beta < costs, falling, beta > -costs)


def machine_violation(model, problem, products, beta, signs):
    weights = weights_of(problem)
    if isinstance(model, OneClassSVM):
        assert beta.sum() == pytest.approx(model.nu * weights.sum(), rel=1e-9)
        return boxed(-products, beta, 1, weights)
    costs = weights * getattr(model, "C", 0)
    assert abs(beta.sum()) <= 1e-9 * (np.abs(beta).sum() + isinstance(model, NuSVR) * costs.sum())
    if isinstance(model, NuSVC):
        bounds = weights * np.abs(beta).sum() / (model.nu * weights @ signs**2) * (1 - 1e-9)
        return max(boxed(-products, beta * (signs == s), s * (signs == s), bounds) for s in (1, -1))
    if isinstance(model, SVC):
        costs = costs * (2 if model.multi_class == "crammer_singer" else 1)
        return boxed(signs - products, beta, signs, costs)
    residuals = problem.target - products
    if isinstance(model, SVR):
        return tube(residuals, beta, costs, model.epsilon)
    # Either each side of the tube has a level of its own, or the tube has no width.
    sides = max(boxed(residuals, beta * (s * beta > 0), s, costs) for s in (1, -1))
    return min(sides, tube(residuals, beta, costs, 0) / 2)


def ranking_violation(scores, beta, problem):
    own = np.eye(beta.shape[1])[problem.labels]
    gradients, can_rise = own - scores, beta < own * problem.C * weights_of(problem)[:, None]
    return (np.where(can_rise, gradients, -np.inf).max(axis=1) - gradients.min(axis=1)).max()


def true_violation(model, problem):
    """Also checks that the model scores its support vectors as its dual variables do."""
    machines = list(machines_of(model, problem))
    beta = np.column_stack([beta for beta, _ in machines])
    K = precise_kernel(model, problem)
    products = K @ beta
    scores = getattr(model, "decision_function", model.predict)(problem.X).reshape(beta.shape)
    if getattr(model, "multi_class", None) == "crammer_singer" and len(machines) > 1:
        imbalance = np.abs(beta.sum(axis=0)).max() / (beta.max() or 1)
        # A linear machine's weights are taken about a centre, since Σβ is only nearly 0.
        scores = scores if model.kernel == "linear" else products + model.intercept_
        return max(ranking_violation(scores, beta, problem), imbalance)
    # Where rounding has left Σβ off zero, a linear machine depends on its origin after all.
    is_centred = model.kernel == "linear" and not isinstance(model, OneClassSVM)
    leeway = 2 * np.abs(beta.sum(axis=0)).max() * K.max() * (is_centred and not model.converged_)
    allowed = max(model.tol, model.kkt_violation_) + leeway
    for m in np.flatnonzero(beta.any(axis=0)):
        errors = (scores - products)[beta[:, m] != 0, m]
        # A wild row's score has a wild error, but is too far out to matter.
        assert (
            np.quantile(np.abs(errors - np.median(errors)), 0.3) <= 10 * allowed or len(errors) == 2
        )
    return -leeway + max(
        machine_violation(model, problem, products[:, m], *machine)
        for m, machine in enumerate(machines)
    )


def lacks_a_margin(model, problem):
    """Whether some machine's weights are zero, to the precision of its kernel values."""
    K, counts = precise_kernel(model, problem), weights_of(problem) > 0
    size = np.abs(K[counts][:, counts]).max()
    return any(
        beta @ K @ beta <= 1e-10 * size * np.abs(beta).sum() ** 2
        for beta, _ in machines_of(model, problem)
    )


def outcome_of(machine, problem):
    model = model_for(machine, problem)
    y = problem.target if "SVR" in machine else problem.labels
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model.fit(problem.X, y, problem.weights)
        except ValueError as error:
            if not re.search(REFUSALS, str(error)):
                raise
            return "refused"
    assert model.converged_ == (not caught)
    if not caught:
        assert true_violation(model, problem) <= 1.001 * model.tol
        return "converged"
    message = str(caught[0].message)
    if "Raise nu" in message:
        assert lacks_a_margin(model, problem)
        return "no margin"
    assert f"{model.kkt_violation_:.3g}" in message
    assert true_violation(model, problem) <= 1.1 * model.kkt_violation_
    return "warned"


def outcomes_of(machine, problems):
    outcomes = Counter()
    for problem in problems:
        try:
            outcomes[outcome_of(machine, problem)] += 1
        except Exception as error:
            error.add_note(f"{problem}")
            raise
    print(machine, dict(outcomes))
    return outcomes


@each_machine
def test_awkward_problems_end_honestly(machine, seeds):
    outcomes = outcomes_of(machine, map(awkward.problem, seeds))
    assert outcomes["converged"] >= 0.6 * len(seeds)


@each_machine
def test_ordinary_problems_converge(machine, seeds):
    outcomes = outcomes_of(machine, map(awkward.ordinary, seeds[::4]))
    assert outcomes.keys() <= {"converged", "no margin"}


def test_rounding_in_the_sum_of_the_duals_does_not_move_far_scores():
    assert outcome_of("pairwise", awkward.problem(3751)) in {"converged", "warned"}
