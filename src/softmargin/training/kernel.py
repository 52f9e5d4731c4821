"""Training kernel machines."""

from dataclasses import dataclass, replace

import numpy as np

from softmargin._core import base
from softmargin._core import kernel as core
from softmargin._core.arguments import Floats, Integers, Kernel, Matrix, Supervision
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.trees import Machines
from softmargin.system import resources
from softmargin.training.cluster import spread_over
from softmargin.training.convergence import Convergence, meaningful_tol
from softmargin.training.data import TrainingRows
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.multiclass import Strategy
from softmargin.training.nu_start import fit_for_nu_regression
from softmargin.training.size import check_size
from softmargin.training.supervision import Supervisor

CACHE_FRACTION = 1 / 8  # of the memory that the process may use
FEW_OUTPUTS = 16


@dataclass(frozen=True)
class KernelSettings:
    formulation: str  # see csrc/kernel/train.hpp; Crammer–Singer follows from multi_class
    kernel: str
    gamma: float | str
    coef0: float
    degree: int
    tol: float
    max_iter: int
    shrinking: bool
    cache_size: float | None
    C: float = 1
    nu: float = 0
    epsilon: float = 0
    multi_class: str = "ovo"


@dataclass(frozen=True, eq=False)
class KernelFit:
    machines: Machines  # weights, for a linear or precomputed kernel
    strategy: Strategy
    kernel: Kernel
    support: Integers  # rows of X, by class
    support_counts: Integers
    support_vectors: Matrix
    duals: Matrix  # support vectors × outputs, signed
    squared_norms: Floats  # by machine
    convergence: Convergence


def fit_kernel(
    data: TrainingRows,
    settings: KernelSettings,
    supervisor: Supervisor,
    start: Matrix | None = None,
    values: Matrix | None = None,
) -> KernelFit:
    """Train, from the duals `start` (outputs × rows) if the formulation can use them.

    `values` spares computing the kernel: it holds the values for all pairs of rows.
    """
    if settings.kernel == "precomputed":
        _check_kernel_matrix(data.x)
    if settings.formulation == "nu_classification":
        _check_nu(settings.nu, data)
    settings = replace(settings, tol=meaningful_tol(settings.tol, settings.C))
    strategy = Strategy(settings.multi_class, len(data.classes))
    check_size(data, strategy, has_weights=settings.kernel == "linear")
    resources.check_width("X", data.x.shape[1], 16 if settings.kernel == "linear" else 4)
    kernel = kernel_of(settings, data)
    near = _near_solution(data, settings, supervisor)
    # Only Crammer–Singer reads the scores, and it cannot start without them.
    warm = None if start is None or strategy.is_crammer_singer else (start, np.zeros(1))

    train = spread_over(supervisor.cluster, core.train, strategy)
    with supervisor.watching("Training kernel machines") as supervision:
        duals, intercepts, origin, squared_norms, outcomes = train(
            data.x if values is None else values,
            (
                data.labels,
                strategy.classes,
                data.targets,
                data.costs(settings.C * strategy.cost_factor),
            ),
            strategy.subproblems,
            supervision,
            formulation="crammer_singer" if strategy.is_crammer_singer else settings.formulation,
            kernel=kernel if values is None else kernel._replace(name="precomputed"),
            nu=settings.nu,
            epsilon=settings.epsilon,
            tol=settings.tol,
            max_iter=settings.max_iter,
            shrinking=settings.shrinking,
            cache_bytes=cache_bytes(settings),
            start=(near.duals, _first_scores(near, data)) if near else warm,
        )
    if near:
        iterations = outcomes.iterations + near.convergence.outcomes.iterations
        outcomes = outcomes._replace(iterations=iterations)
    convergence = Convergence(outcomes, "KKT violation", settings.tol)

    by_row = base.transposed(duals, Supervision())
    support = by_row.row_sizes().nonzero()[0].astype(np.int32)
    support = support[data.labels[support].argsort(kind="stable")]
    counts = np.bincount(data.labels[support], minlength=strategy.classes).astype(np.int32)
    duals = base.take_rows(by_row, support)
    is_precomputed = kernel.name == "precomputed"
    vectors = Matrix.of(np.empty((0, 0))) if is_precomputed else base.take_rows(data.x, support)

    machines: Machines
    if is_precomputed:
        # For a few outputs, multiplying by zeros is faster than skipping them.
        table = Matrix.of(by_row.array().toarray()) if len(intercepts) <= FEW_OUTPUTS else by_row
        machines = LinearMachines(table, intercepts)
    elif kernel.name == "linear":
        machines = _as_weights(vectors, duals, intercepts, origin)
    else:
        machines = KernelMachines(kernel, vectors, duals, intercepts, settings.tol)
    machines = replace(machines, intercepts=strategy.finish_intercepts(machines.intercepts, data))
    return KernelFit(
        machines, strategy, kernel, support, counts, vectors, duals, squared_norms, convergence
    )


def kernel_of(settings: KernelSettings, data: TrainingRows) -> Kernel:
    return Kernel(settings.kernel, _gamma(settings, data), settings.coef0, settings.degree)


def cache_bytes(settings: KernelSettings) -> float:
    """How much memory may go to kernel values."""
    limit = resources.memory_limit()
    return (
        min(settings.cache_size * 2**20, limit) if settings.cache_size else CACHE_FRACTION * limit
    )


def _as_weights(
    vectors: Matrix, duals: Matrix, intercepts: Floats, origin: Floats
) -> LinearMachines:
    """The solver measured rows from `origin`, unless that is empty."""
    if not origin.any():
        return LinearMachines(Matrix.of(vectors.array().T @ duals.array()), intercepts)
    # Subtracting a far origin only from the sums would leave them no digits.
    rows = vectors.array().toarray() if vectors.is_sparse else vectors.values
    weights = (duals.array().T @ (rows - origin)).T
    return LinearMachines(Matrix.of(weights), intercepts - origin @ weights)


def _near_solution(
    data: TrainingRows, settings: KernelSettings, supervisor: Supervisor
) -> LinearFit | None:
    """The linear solver's solution, where it applies and SMO alone would be slower."""
    applies = settings.kernel == "linear" and settings.max_iter < 0
    if not applies or settings.formulation in ("nu_classification", "one_class"):
        return None
    stiffness = settings.C * float(data.weights.max()) * max(data.mean_squared_norm, 1e-300)
    is_regression = data.targets is not None
    if (data.x.shape[0] <= 500 and stiffness <= 1000) or (is_regression and np.isinf(settings.C)):
        return None
    # The gap bounds the error in w. Large features magnify that in the KKT conditions.
    gap = max(settings.tol / 10 / max(stiffness, 1) ** 2, 1e-12)
    loss = "epsilon_insensitive" if is_regression else "hinge"
    linear = LinearSettings(settings.C, loss, gap, settings.multi_class, epsilon=settings.epsilon)
    if settings.formulation == "nu_regression":
        return fit_for_nu_regression(data, linear, settings.nu, supervisor.for_stage(0.8))
    return fit_linear(data, linear, supervisor.for_stage(0.8))


def _first_scores(fit: LinearFit, data: TrainingRows) -> Floats:
    first = int(np.argmax(data.weights > 0))
    return fit.machines.scores(data.x.rows(first, first + 1), 1)


def _gamma(settings: KernelSettings, data: TrainingRows) -> float:
    if not isinstance(settings.gamma, str):
        return settings.gamma
    if settings.gamma == "auto" or settings.kernel in ("linear", "precomputed"):
        return 1 / data.x.shape[1]
    variance = core.variance(data.x, data.sample_weights)
    if 0 < variance < 1e-300:
        raise ValueError("X's values are too small for gamma='scale'. Scale the features.")
    return 1 / (data.x.shape[1] * variance) if variance > 0 else 1.0


def _check_nu(nu: float, data: TrainingRows) -> None:
    totals = data.class_totals[data.has_rows]
    most = 2 * totals.min() / (totals.min() + totals.max())
    if nu > most * (1 + 1e-12):
        raise ValueError(
            f"The specified nu is infeasible: with classes that weigh {totals.min():g} and "
            f"{totals.max():g}, it can be at most {most:.4g}."
        )


def _check_kernel_matrix(matrix: Matrix) -> None:
    rows, columns = matrix.shape
    if rows != columns:
        raise ValueError(f"A precomputed kernel must be a square matrix, not {rows}x{columns}.")
    step = rows // 32 + 1
    across, down = matrix.values[::step].astype(np.float64), matrix.values[:, ::step].T
    if np.square(across - down).sum() > 0.2**2 * np.square(across).sum():
        raise ValueError(
            "A precomputed kernel must be a symmetric matrix, and this is far from it."
        )
