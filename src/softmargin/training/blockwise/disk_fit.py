"""Training a linear classifier on a matrix that stays on disk."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats, Matrix, Supervision
from softmargin.data.stored_rows import StoredRows
from softmargin.models.machines import LinearMachines
from softmargin.training.blockwise.disk_descent import DiskDescent, DiskProblem
from softmargin.training.blockwise.disk_memory import Budget
from softmargin.training.blockwise.disk_results import DiskResults
from softmargin.training.convergence import Convergence
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit, LinearSettings, in_enough_precision
from softmargin.training.multiclass import Strategy
from softmargin.training.plan import single_precision_suffices
from softmargin.training.supervision import Supervisor


def outline_of(x: StoredRows, sample_weights: Floats) -> TrainingRows:
    """Unlabelled training rows with the shape and the survey of x, and none of its entries."""
    labels = np.zeros(x.shape[0], np.int32)
    return TrainingRows(Matrix(x.shape, np.zeros(0, x.dtype)), x.survey, sample_weights, labels)


def fit_stored(
    x: StoredRows,
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    previous: LinearFit | None = None,
) -> LinearFit:
    """As `fit_linear` does. `data` is the labelled outline of x."""
    _check_settings(settings, len(data.classes))
    strategy = Strategy.of(settings.multi_class, data)
    if settings.multi_class == "crammer_singer":
        settings = replace(settings, loss="hinge")
    costs = data.costs(settings.C * strategy.cost_factor)
    solve = partial(_solve_in, x, data, settings, supervisor, strategy, costs)
    return in_enough_precision(
        solve, single_precision_suffices(data, costs, settings.tol), previous
    )


def _solve_in(
    x: StoredRows,
    data: TrainingRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    strategy: Strategy,
    costs: Floats,
    single_precision: bool,
    previous: LinearFit | None,
) -> LinearFit:
    dtype = np.float32 if single_precision else np.float64
    positives = strategy.subproblems[:, 0]
    count = len(positives)
    positive_classes = (
        data.label_sets.array()
        if data.label_sets
        else sparse.csr_array(
            (np.ones(count), (range(count), positives)), (count, strategy.classes)
        )
    )
    results = DiskResults(x, count, np.dtype(dtype), settings.budget)
    budget = Budget.of(x, count, results.dtype.itemsize, results.nbytes)
    if previous and not _can_resume(previous, strategy, x):
        previous = None

    needed = np.flatnonzero(data.has_rows[positives])  # The others have no positive row.
    groups = np.array_split(needed, math.ceil(len(needed) / budget.machines)) if len(needed) else []
    problem = DiskProblem(x, data, costs, positive_classes, settings, budget)
    with supervisor.watching("Training from disk") as supervision:
        report = supervision.on_progress or (lambda done: None)
        for at, group in enumerate(groups):
            descent = DiskDescent(problem, group, results, Supervision(supervisor.threads))
            if previous:
                descent.resume(previous)
            for done in descent.run(supervisor.for_stage(1 / (len(groups) - at))):
                report((at + done) / len(groups))
            del descent

    weights, dropped = results.take_weights()
    machines = LinearMachines(weights, strategy.finish_intercepts(results.intercepts, data))
    convergence = Convergence(results.outcomes, "relative duality gap", settings.tol)
    duals = Matrix.of(results.duals.take())
    return LinearFit(
        machines.compact(), strategy, duals, convergence, used_newton=False, dropped=dropped
    )


def _can_resume(previous: LinearFit, strategy: Strategy, x: StoredRows) -> bool:
    shape = previous.duals.shape[1], previous.machines.features
    return previous.strategy.has_machines_of(strategy) and shape == x.shape


def _check_settings(settings: LinearSettings, classes: int) -> None:
    faults = {
        "penalty='l1'": settings.penalty == "l1",
        "C=inf": math.isinf(settings.C),
        f"multi_class={settings.multi_class!r}": settings.multi_class != "ovr" and classes > 2,
    }
    for setting, is_set in faults.items():
        if is_set:
            raise ValueError(
                f"{setting} needs the matrix in memory. A matrix on disk trains two-class and "
                "one-against-all machines, with penalty='l2' and a finite C."
            )
