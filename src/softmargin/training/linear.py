"""Training linear machines."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from softmargin._core import linear
from softmargin._core.arguments import Floats, Matrix
from softmargin.data.weights import weighted_mean
from softmargin.models.machines import LinearMachines
from softmargin.system import resources
from softmargin.system.budget import MemoryBudget
from softmargin.training.cluster import spread_over
from softmargin.training.convergence import Convergence, meaningful_tol
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit, LinearSettings, in_enough_precision
from softmargin.training.multiclass import NEVER, Strategy
from softmargin.training.plan import announce, choose_plan, single_precision_suffices
from softmargin.training.size import check_budget, check_size
from softmargin.training.supervision import Supervisor
from softmargin.training.tree import fit_trees
from softmargin.training.turns import Turns, outgrows


def fit_linear(
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    previous: LinearFit | None = None,
) -> LinearFit:
    """Train from scratch, or from `previous` if that has the same rows and machines."""
    settings = replace(settings, tol=meaningful_tol(settings.tol, settings.C))
    if settings.multi_class == "tree" and Strategy.of("tree", data).is_tree:
        return fit_trees(data, settings, supervisor)
    if data.targets is None:
        return _solve(data, settings, supervisor, previous)

    # The solvers expect targets of unit size. Only a squared loss keeps its C when they shrink.
    centre, unit = _centre_and_unit(data.targets, data.weights, settings)
    C = settings.C if settings.loss.startswith("squared") else settings.C / unit
    fit = _solve(
        replace(data, targets=(data.targets - centre) / unit),
        replace(settings, C=C, epsilon=settings.epsilon / unit),
        supervisor,
        previous and _in_other_units(previous, 1 / unit, -centre / unit),
        centre / unit,
    )
    return _in_other_units(fit, unit, centre)


def _in_other_units(fit: LinearFit, factor: float, shift: float) -> LinearFit:
    weights, duals = (
        matrix._replace(values=factor * matrix.values.astype(np.float64))
        for matrix in (fit.flat.weights, fit.duals)
    )
    machines = LinearMachines(weights, shift + factor * fit.machines.intercepts)
    return replace(fit, machines=machines, duals=duals)


def _solve(
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    previous: LinearFit | None = None,
    target_centre: float = 0,
) -> LinearFit:
    strategy = Strategy.of(settings.multi_class, data)
    check_size(data, strategy, has_weights=True, has_free_intercept=settings.intercept == "free")
    if settings.budget and (strategy.is_pairwise or strategy.is_crammer_singer):
        check_budget(data, strategy, settings.budget)
    costs = data.costs(settings.C * strategy.cost_factor)
    is_l1 = settings.penalty == "l1"
    resources.check_width("X", data.x.shape[1], 32 if is_l1 else 4 if strategy.classes == 2 else 16)
    single_precision = not is_l1 and single_precision_suffices(data, costs, settings.tol)
    solve = partial(_solve_in, data, settings, supervisor, strategy, costs, target_centre)
    return in_enough_precision(solve, single_precision, previous)


def _solve_in(
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    strategy: Strategy,
    costs: Floats,
    target_centre: float,
    single_precision: bool,
    previous: LinearFit | None,
) -> LinearFit:
    plan = choose_plan(
        data, strategy, costs, penalty=settings.penalty, single_precision=single_precision
    )
    options = settings.for_the_core()
    if settings.multi_class == "crammer_singer":
        options["loss"] = "crammer_singer" if strategy.is_crammer_singer else "hinge"
    train, turns = spread_over(supervisor.cluster, linear.train, strategy), None
    if settings.budget and _needs_turns(data, strategy, settings.budget):
        turns = Turns(settings.budget, train, is_spread=supervisor.cluster is not None)
    announce(plan, supervisor)
    with supervisor.watching("Training linear machines") as supervision:
        weights, intercepts, duals, outcomes, used_newton = (turns or train)(
            data.x,
            (data.labels, strategy.classes, data.targets, costs),
            strategy.subproblems,
            supervision,
            epsilon=settings.epsilon,
            target_centre=target_centre,
            plan=plan,
            start=_warm_start(previous, data, strategy),
            positive_classes=data.label_sets,
            **options,
        )
    convergence = Convergence(outcomes, "relative duality gap", settings.tol)
    machines = LinearMachines(weights, strategy.finish_intercepts(intercepts, data))
    return LinearFit(
        machines, strategy, duals, convergence, used_newton, turns.dropped if turns else 0
    )


def _needs_turns(data: TrainingRows, strategy: Strategy, budget: MemoryBudget) -> bool:
    return strategy.method == "ovr" and outgrows(budget, data.x.shape, len(strategy.subproblems))


def _centre_and_unit(
    targets: Floats, weights: Floats, settings: LinearSettings
) -> tuple[float, float]:
    centre = 0.0
    if settings.intercept == "free":
        least, most = targets[weights > 0].min(), targets[weights > 0].max()
        # If a constant fits within the tube, the solver should start from it.
        fits = most - least <= 2 * settings.epsilon
        centre = (least + most) / 2 if fits else weighted_mean(targets, weights)
    spread = weighted_mean(np.abs(targets - centre), weights)
    return centre, 2.0 ** math.frexp(spread)[1]


def _warm_start(
    previous: LinearFit | None, data: TrainingRows, strategy: Strategy
) -> tuple[Matrix, Floats, Matrix | None] | None:
    if previous is None or not previous.strategy.has_machines_of(strategy):
        return None
    weights, intercepts = previous.flat.weights, previous.machines.intercepts
    if (previous.duals.shape[1], weights.shape[0]) != data.x.shape:
        return None
    by_output = weights.transposed() if previous.used_newton else None
    return previous.duals, np.where(intercepts == NEVER, 0, intercepts), by_output
