"""Training label trees."""

import math
from functools import partial

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.models.machines import LinearMachines
from softmargin.models.trees import TreeMachines
from softmargin.training.cluster import spread_trees
from softmargin.training.convergence import Convergence
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit, LinearSettings, in_enough_precision
from softmargin.training.multiclass import Strategy
from softmargin.training.plan import announce, choose_plan, single_precision_suffices
from softmargin.training.supervision import Supervisor

MAX_DENSITY_TO_PRUNE = 0.2  # Many small weights on dense rows would add up.


def fit_trees(data: TrainingRows, settings: LinearSettings, supervisor: Supervisor) -> LinearFit:
    costs = data.costs(settings.C)
    solve = partial(_solve_in, data, settings, supervisor, costs)
    return in_enough_precision(solve, single_precision_suffices(data, costs, settings.tol), None)


def _solve_in(
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    costs: Floats,
    single_precision: bool,
    previous: LinearFit | None,
) -> LinearFit:
    strategy = Strategy.of("tree", data)
    plan = choose_plan(data, strategy, costs, penalty="l2", single_precision=single_precision)
    announce(plan, supervisor)
    train = spread_trees(supervisor.cluster)
    with supervisor.watching("Training label trees") as supervision:
        weights, intercepts, duals, outcomes, used_newton, (first_child, labels) = train(
            data.x,
            (data.labels, strategy.classes, None, costs),
            supervision,
            trees=settings.n_trees,
            least_weight=settings.least_weight * _unit_of_weights(data, costs),
            lists_duals=settings.lists_leaf_duals,
            positive_classes=data.label_sets,
            plan=plan,
            **settings.for_the_core(),
        )
    shifts = np.zeros(len(strategy.subproblems))
    machines = TreeMachines(
        LinearMachines(weights, intercepts), first_child, labels, shifts, settings.beam_width
    )
    convergence = Convergence(outcomes, "relative duality gap", settings.tol)
    return LinearFit(machines, strategy, duals, convergence, used_newton)


def _unit_of_weights(data: TrainingRows, costs: Floats) -> float:
    """It is 1 for rows of length 1. Weights shrink with longer rows, and with a small C."""
    if data.density >= MAX_DENSITY_TO_PRUNE or not data.mean_squared_norm:
        return 0
    stiffness = float(np.median(costs[costs > 0])) * data.mean_squared_norm
    return min(1, 2 * stiffness) / math.sqrt(data.mean_squared_norm)
