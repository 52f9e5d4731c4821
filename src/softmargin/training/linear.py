"""Training linear classifiers."""

from dataclasses import dataclass

import numpy as np

from softmargin._core import linear
from softmargin._core.arguments import Floats, Matrix
from softmargin.models import resources
from softmargin.models.classifier import Classifier
from softmargin.models.machines import LinearMachines
from softmargin.training.convergence import Convergence
from softmargin.training.data import LabelledRows
from softmargin.training.multiclass import NEVER, Strategy
from softmargin.training.supervision import Supervisor


@dataclass(frozen=True)
class LinearSettings:
    C: float
    loss: str
    multi_class: str
    fit_intercept: bool
    intercept_scaling: float | None
    tol: float
    max_iter: int
    seed: int


@dataclass(frozen=True, eq=False)
class LinearFit:
    classifier: Classifier
    machines: LinearMachines
    strategy: Strategy
    duals: Matrix  # outputs × rows, signed
    convergence: Convergence
    used_newton: bool


def fit_linear(
    data: LabelledRows,
    settings: LinearSettings,
    supervisor: Supervisor,
    previous: LinearFit | None = None,
) -> LinearFit:
    """Train from scratch, or from `previous` if that has the same rows and machines."""
    strategy = Strategy(settings.multi_class, len(data.classes))
    costs = data.costs(settings.C * strategy.cost_factor)
    single_precision = _single_precision_suffices(data, costs, settings.tol)
    layout = _working_layout(data, single_precision)
    intercept = "free" if settings.intercept_scaling is None else "penalised"
    loss = "hinge" if settings.multi_class == "crammer_singer" else settings.loss

    with supervisor.watching("Training linear machines") as supervision:
        weights, intercepts, duals, outcomes, used_newton = linear.train(
            data.x,
            data.labels,
            costs,
            strategy.classes,
            strategy.contests,
            supervision,
            loss="ranking" if strategy.is_ranking else loss,
            intercept=intercept if settings.fit_intercept else "none",
            intercept_scaling=settings.intercept_scaling or 1,
            tol=settings.tol,
            max_iter=settings.max_iter,
            seed=settings.seed,
            single_precision=single_precision,
            layout=layout,
            # A pair's weights cover only the features of its own two classes.
            sparse_weights=strategy.is_pairwise and _density(data) < 0.05,
            start=_warm_start(previous, data, strategy),
        )
    convergence = Convergence(outcomes, "relative duality gap", settings.tol)
    machines = LinearMachines(weights, strategy.finish_intercepts(intercepts, data))
    classifier = Classifier(data.classes, machines, strategy.is_pairwise)
    return LinearFit(classifier, machines, strategy, duals, convergence, used_newton)


def _density(data: LabelledRows) -> float:
    rows, columns = data.x.shape
    return data.survey.nonzeros / (rows * columns)


def _single_precision_suffices(data: LabelledRows, costs: Floats, tol: float) -> bool:
    """An error ε in the scores moves the objective by up to about ε·C·‖x‖² of itself."""
    mean_norm = data.survey.total_squared_norm / data.x.shape[0]
    stiffness = max(float(costs.max()) * mean_norm, 100)
    is_in_range = min(mean_norm, costs[costs > 0].min()) > 1e-10
    is_worthwhile = data.survey.nonzeros >= 50_000
    return bool(
        is_worthwhile
        and is_in_range
        and max(data.survey.largest_squared_norm, costs.max()) < 1e10
        and stiffness * 1e-6 <= tol * 1.01
    )


def _working_layout(data: LabelledRows, single_precision: bool) -> str:
    """The copy of X that is fastest to train on, among those no larger than X."""
    if 3 * data.x.nbytes > resources.memory_limit():
        return "in_place"
    if _density(data) < (0.5 if data.x.is_sparse else 0.2):
        return "sparse"
    return "dense" if single_precision else "in_place"


def _warm_start(
    previous: LinearFit | None, data: LabelledRows, strategy: Strategy
) -> tuple[Matrix, Floats, Matrix | None] | None:
    if previous is None or previous.strategy != strategy:
        return None
    weights, intercepts = previous.machines.weights, previous.machines.intercepts
    if (previous.duals.shape[1], weights.shape[0]) != data.x.shape:
        return None
    by_output = None
    if previous.used_newton:
        transposed = weights.array().T
        by_output = Matrix.of(transposed.tocsr() if weights.is_sparse else transposed)
    return previous.duals, np.where(intercepts == NEVER, 0, intercepts), by_output
