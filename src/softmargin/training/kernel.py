"""Training kernel classifiers."""

from dataclasses import dataclass

import numpy as np

from softmargin._core import kernel as core
from softmargin._core.arguments import Floats, Integers, Kernel, Matrix
from softmargin.models.classifier import Classifier
from softmargin.models.machines import KernelMachines, LinearMachines, Machines
from softmargin.training.convergence import Convergence
from softmargin.training.data import LabelledRows
from softmargin.training.multiclass import Strategy
from softmargin.training.supervision import Supervisor


@dataclass(frozen=True)
class KernelSettings:
    C: float
    kernel: str
    gamma: float | str
    coef0: float
    degree: int
    tol: float
    max_iter: int
    shrinking: bool


@dataclass(frozen=True, eq=False)
class KernelFit:
    classifier: Classifier
    expansion: KernelMachines  # also for the linear kernel, whose classifier uses weights
    support: Integers  # rows of X, by class
    support_counts: Integers
    squared_norms: Floats
    convergence: Convergence


def fit_kernel(data: LabelledRows, settings: KernelSettings, supervisor: Supervisor) -> KernelFit:
    strategy = Strategy("ovo", len(data.classes))
    kernel = Kernel(settings.kernel, _gamma(settings, data), settings.coef0, settings.degree)
    with supervisor.watching("Training kernel machines") as supervision:
        duals, intercepts, origin, squared_norms, outcomes = core.train(
            data.x,
            data.labels,
            data.costs(settings.C),
            strategy.classes,
            strategy.contests,
            supervision,
            kernel=kernel,
            tol=settings.tol,
            max_iter=settings.max_iter,
            shrinking=settings.shrinking,
        )
    convergence = Convergence(outcomes, "KKT violation", settings.tol)

    by_row = duals.array().T.tocsr()
    support = np.flatnonzero(np.diff(by_row.indptr)).astype(np.int32)
    support = support[np.argsort(data.labels[support], kind="stable")]
    expansion = KernelMachines(
        kernel,
        Matrix.of(data.x.array()[support]),
        Matrix.of(by_row[support]),
        strategy.finish_intercepts(intercepts, data),
    )
    machines: Machines = _as_weights(expansion, origin) if kernel.name == "linear" else expansion
    return KernelFit(
        Classifier(data.classes, machines, strategy.is_pairwise),
        expansion,
        support,
        np.bincount(data.labels[support], minlength=strategy.classes).astype(np.int32),
        squared_norms,
        convergence,
    )


def _as_weights(expansion: KernelMachines, origin: Floats) -> LinearMachines:
    weights = expansion.support_vectors.array().T @ expansion.duals.array()
    shifts = weights.T @ origin if len(origin) else 0
    matrix = Matrix.of(weights if isinstance(weights, np.ndarray) else weights.tocsr())
    return LinearMachines(matrix, expansion.intercepts - shifts)


def _gamma(settings: KernelSettings, data: LabelledRows) -> float:
    if not isinstance(settings.gamma, str):
        return settings.gamma
    if settings.gamma == "auto" or settings.kernel == "linear":
        return 1 / data.x.shape[1]
    variance = core.variance(data.x, data.sample_weights)
    return 1 / (data.x.shape[1] * variance) if variance > 0 else 1.0
