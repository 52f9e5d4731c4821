from softmargin._core.arguments import (
    Floats,
    Integers,
    Kernel,
    Labels,
    Matrix,
    Outcomes,
    Supervision,
)

def train(
    matrix: Matrix,
    labels: Labels,
    subproblems: Integers,
    supervision: Supervision,
    *,
    formulation: str,
    kernel: Kernel,
    nu: float,
    epsilon: float,
    tol: float,
    max_iter: int,
    shrinking: bool,
    cache_bytes: float,
    start: tuple[Matrix, Floats] | None,
) -> tuple[Matrix, Floats, Floats, Floats, Outcomes]:
    """Return duals, intercepts, the origin, each machine's squared weight norm, and outcomes."""

def scores(
    matrix: Matrix,
    kernel: Kernel,
    support: Matrix,
    duals: Matrix,
    intercepts: Floats,
    tol: float,
    supervision: Supervision,
) -> Floats: ...

class RowScorer:
    """See csrc/kernel/predict.hpp."""

    def __init__(
        self,
        kernel: Kernel,
        support: Matrix,
        duals: Matrix,
        intercepts: Floats,
        tol: float,
        supervision: Supervision,
    ) -> None: ...
    def scores(self, matrix: Matrix, supervision: Supervision) -> Floats: ...

def variance(matrix: Matrix, weights: Floats) -> float: ...
