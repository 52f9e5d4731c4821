"""Features, machines and a decision, which together answer for raw rows."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import text
from softmargin._core.arguments import Floats, Matrix, Supervision
from softmargin.data.inputs import Inputs
from softmargin.models.decisions import Abstention, Decision, OneLabel, PrecisionCurve
from softmargin.models.features import Features
from softmargin.models.machines import LinearMachines, Machines
from softmargin.models.outputs import scores_at_a_time
from softmargin.system.resources import thread_count

ONE_THREAD = Supervision()
ROWS_AT_A_TIME = 2**16  # whose features are built
OfOutputs = Callable[[Floats], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Model:
    features: Features
    machines: Machines
    decision: Decision
    curve: PrecisionCurve | None = None

    def map_outputs(self, rows: Inputs, n_jobs: int | None, function: OfOutputs) -> NDArray[Any]:
        """Apply a function to the rows' outputs, a bounded number at a time."""
        if rows.size <= 8:  # Counting the cores would take longer than scoring.
            return function(self._outputs(rows, ONE_THREAD))
        supervision = Supervision(thread_count(n_jobs))
        return _map_chunks(
            function,
            lambda start, stop: self._outputs(rows.take(slice(start, stop)), supervision),
            rows.size,
            min(_chunk_size(self.machines), ROWS_AT_A_TIME),
        )

    @property
    def is_pairwise(self) -> bool:
        return isinstance(self.decision, OneLabel) and self.decision.pairwise

    @property
    def is_text_classifier(self) -> bool:
        """Linear, of text alone, and with a score of each class's own."""
        has_class_scores = not self.is_pairwise and self.decision.task != "regression"
        is_text_alone = self.features.text is not None and not self.features.columns
        return has_class_scores and is_text_alone and isinstance(self.machines, LinearMachines)

    def abstention(self, precision: float) -> Abstention:
        if self.curve is None:
            raise ValueError("Only a classifier that was tuned on validation rows can abstain.")
        return self.curve.abstention(precision)

    def _outputs(self, rows: Inputs, supervision: Supervision) -> Floats:
        if self._text_scorer:
            return self._text_scorer.scores(rows.fields, supervision)
        if rows.size == 0:
            return np.zeros((0, len(self.machines.intercepts)))
        return self.machines.scores(self.features.matrix(rows, supervision), supervision.threads)

    @cached_property
    def _text_scorer(self) -> text.Scorer | None:
        features, machines = self.features, self.machines
        if not features.text or features.columns or not isinstance(machines, LinearMachines):
            return None
        blocks = [(block.field, block.family(), block.weighting) for block in features.text.blocks]
        return text.Scorer(blocks, machines.weights, machines.intercepts)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy makes its own text scorer."""
        return Model, tuple(getattr(self, field.name) for field in fields(self))


def map_matrix(machines: Machines, function: OfOutputs, x: Matrix, threads: int) -> NDArray[Any]:
    """As `Model.map_outputs`, for rows that are features already."""
    if x.shape[0] <= (step := _chunk_size(machines)):
        return function(machines.scores(x, threads))
    return _map_chunks(
        function,
        lambda start, stop: machines.scores(x.rows(start, stop), threads),
        x.shape[0],
        step,
    )


def _chunk_size(machines: Machines) -> int:
    return max(1, scores_at_a_time() // len(machines.intercepts))


def _map_chunks(
    function: OfOutputs, outputs: Callable[[int, int], Floats], rows: int, step: int
) -> NDArray[Any]:
    return np.concatenate([function(outputs(at, at + step)) for at in range(0, rows, step)])
