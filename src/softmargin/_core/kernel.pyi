from softmargin._core.arguments import Floats, Integers, Kernel, Matrix, Outcomes, Supervision

def train(
    matrix: Matrix,
    labels: Integers,
    costs: Floats,
    classes: int,
    contests: Integers,
    supervision: Supervision,
    *,
    kernel: Kernel,
    tol: float,
    max_iter: int,
    shrinking: bool,
) -> tuple[Matrix, Floats, Floats, Floats, Outcomes]:
    """Return duals, intercepts, the origin, each machine's squared weight norm, and outcomes."""

def scores(
    matrix: Matrix,
    kernel: Kernel,
    support: Matrix,
    duals: Matrix,
    intercepts: Floats,
    supervision: Supervision,
) -> Floats: ...
def variance(matrix: Matrix, weights: Floats) -> float: ...
