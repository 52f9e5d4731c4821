import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Integers, Matrix, Supervision, Survey

def survey(matrix: Matrix, seek_duplicates: bool, supervision: Supervision) -> Survey: ...
def log_probabilities(
    scores: Matrix,
    margins: Matrix,
    knots: Floats,
    slopes: Floats,
    score_factor: float,
    is_possible: NDArray[np.bool_],
    supervision: Supervision,
) -> Floats: ...
def transposed(matrix: Matrix, supervision: Supervision) -> Matrix: ...
def take_rows(matrix: Matrix, rows: Integers) -> Matrix: ...
def votes(pair_scores: Floats, classes: int) -> Floats: ...
