from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import (
    Floats,
    Integers,
    Labels,
    Longs,
    Matrix,
    Outcomes,
    Plan,
    Supervision,
)

def train(
    matrix: Matrix,
    labels: Labels,
    subproblems: Integers,
    supervision: Supervision,
    *,
    loss: str,
    epsilon: float,
    intercept: str,
    intercept_scaling: float,
    tol: float,
    max_iter: int,
    seed: int,
    plan: Plan,
    start: tuple[Matrix, Floats, Matrix | None] | None,
    positive_classes: Matrix | None = None,
    target_centre: float = 0,
) -> tuple[Matrix, Floats, Matrix, Outcomes, bool]:
    """Return weights, intercepts, duals, outcomes, and whether Newton's method ran."""

OUTSIDE_BEAM: float

def train_forest(
    matrix: Matrix,
    labels: Labels,
    supervision: Supervision,
    *,
    trees: int,
    least_weight: float,
    lists_duals: bool,
    **settings: Any,
) -> tuple[Matrix, Floats, Matrix, Outcomes, bool, tuple[Integers, Integers]]:
    """As `train`, by node. The last two arrays are each node's first child and its label."""

def beam_scores(matrix: Matrix, machines: Any, supervision: Supervision) -> Floats: ...
def beam_top(
    matrix: Matrix, machines: Any, count: int, supervision: Supervision
) -> tuple[Longs, Floats]: ...
def keeps_weights_sparse(nonzeros: int, features: int, outputs: int, size: int) -> bool: ...
def scores(
    matrix: Matrix,
    is_transposed: bool,
    weights: Matrix,
    intercepts: Floats,
    supervision: Supervision,
) -> Floats: ...
def winners(
    matrix: Matrix,
    is_transposed: bool,
    weights: Matrix,
    intercepts: Floats,
    supervision: Supervision,
) -> Longs: ...
def step(
    matrix: Matrix,
    labels: Labels,
    positive_classes: Matrix,
    squared: bool,
    state: tuple[NDArray[np.floating], Floats, NDArray[np.floating]],
    supervision: Supervision,
    *,
    rho: float,
    curvature_scale: float,
    passes: int,
    seed: int,
) -> Floats:
    """Move the weights, intercepts and duals in `state`. Return each machine's Σ Δβ."""

def gap_sums(
    matrix: Matrix,
    labels: Labels,
    positive_classes: Matrix,
    squared: bool,
    state: tuple[NDArray[np.floating], Floats, NDArray[np.floating]],
    supervision: Supervision,
) -> tuple[list[dict[str, Any]], NDArray[np.float32]]:
    """Return each machine's BlockGapSums, and each row's slack."""

def certify(
    sums: dict[str, Any],
    squared_norm: float,
    residual: float,
    *,
    intercept: str,
    tol: float,
    single_precision: bool,
) -> tuple[float, bool]:
    """From a machine's summed BlockGapSums: its gap, and whether rounding keeps that above tol."""

def intercept_stiffness(
    intercept: str, intercept_scaling: float, mean_root_length: float, total_cost: float
) -> float: ...
