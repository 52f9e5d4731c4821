from softmargin._core.arguments import Floats, Integers, Labels, Matrix, Outcomes, Supervision

def train(
    matrix: Matrix,
    labels: Labels,
    contests: Integers,
    supervision: Supervision,
    *,
    loss: str,
    epsilon: float,
    l1_penalty: bool,
    intercept: str,
    intercept_scaling: float,
    tol: float,
    max_iter: int,
    seed: int,
    single_precision: bool,
    layout: str,
    sparse_weights: bool,
    start: tuple[Matrix, Floats, Matrix | None] | None,
    positive_classes: Matrix | None,
) -> tuple[Matrix, Floats, Matrix, Outcomes, bool]:
    """Return weights, intercepts, duals, outcomes, and whether Newton's method ran."""

def scores(
    matrix: Matrix, weights: Matrix, intercepts: Floats, supervision: Supervision
) -> Floats: ...
