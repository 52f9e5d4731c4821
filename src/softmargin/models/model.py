"""Features, machines and a decision, which together answer for raw rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import text
from softmargin._core.arguments import Floats, Matrix, Supervision
from softmargin.data.inputs import Inputs
from softmargin.data.spellings import ByValue
from softmargin.models.cascade import Gate
from softmargin.models.decisions import Decision, Estimate, ManyLabels, OneLabel, top_classes
from softmargin.models.features import Features
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.operating_points import Abstention, Curves
from softmargin.models.outputs import scores_at_a_time
from softmargin.models.trees import Machines, TreeMachines
from softmargin.system.resources import thread_count

ONE_THREAD = Supervision()
ROWS_AT_A_TIME = 2**16  # whose features are built
FEW_ROWS = 8  # Counting the cores would take longer than scoring them.
OfOutputs = Callable[[Floats], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Model:
    features: Features
    machines: Machines
    decision: Decision
    curve: Curves | None = None
    # For a model with an encoder: one without, which answers where its gate lets it.
    cascade: tuple[Model, Gate] | None = None

    @cached_property
    def without_cascade(self) -> Model:
        return replace(self, cascade=None)

    def stage_for(self, row: Inputs) -> tuple[Model, Gate | None]:
        """The one that answers for a row."""
        if self.cascade and not isinstance(self.decision, Estimate):
            first, gate = self.cascade
            if gate.passes(self.decision, first._outputs(row, ONE_THREAD))[0]:
                return first, gate
        return self.without_cascade, None

    def map_outputs(self, rows: Inputs, n_jobs: int | None, function: OfOutputs) -> NDArray[Any]:
        """Apply a function to the rows' outputs, a bounded number at a time."""
        if rows.size <= FEW_ROWS:
            return function(self._outputs(rows, ONE_THREAD))
        return np.concatenate([function(outputs) for _, outputs in self.chunks(rows, n_jobs)])

    def top_classes(self, rows: Inputs, n_jobs: int | None, count: int) -> NDArray[np.void]:
        """The `highest` probabilities. With several labels a row, a tree need not score all."""
        machines, decision = self.machines, self.decision
        assert not isinstance(decision, Estimate)
        is_tree = isinstance(machines, TreeMachines) and not (machines.is_shifted or self.cascade)
        if not (is_tree and isinstance(decision, ManyLabels) and rows.size):
            return self.map_outputs(rows, n_jobs, partial(top_classes, decision, count=count))
        assert isinstance(machines, TreeMachines)
        supervision, tops = self.supervision(rows, n_jobs), []
        for start in range(0, rows.size, ROWS_AT_A_TIME):
            x = self.features.matrix(rows.take(slice(start, start + ROWS_AT_A_TIME)), supervision)
            tops.append(machines.top(x, supervision.threads, count))
        top = np.concatenate(tops)
        top["value"] = decision.probabilities(top["value"])
        return top

    def chunks(self, rows: Inputs, n_jobs: int | None) -> Iterator[tuple[Inputs, Floats]]:
        """Parts of the rows, each with its outputs. There is at least one."""
        step = min(_chunk_size(self.machines), ROWS_AT_A_TIME)
        supervision = self.supervision(rows, n_jobs)
        for start in range(0, rows.size or 1, step):
            part = rows if rows.size <= step else rows.take(slice(start, start + step))
            yield part, self._outputs(part, supervision)

    @staticmethod
    def supervision(rows: Inputs, n_jobs: int | None) -> Supervision:
        return ONE_THREAD if rows.size <= FEW_ROWS else Supervision(thread_count(n_jobs))

    @property
    def is_pairwise(self) -> bool:
        return isinstance(self.decision, OneLabel) and self.decision.pairwise

    @property
    def is_text_classifier(self) -> bool:
        """Linear or of an embedding, of text alone, and with a score of each class's own."""
        has_class_scores = not self.is_pairwise and self.decision.task != "regression"
        is_text_alone = self.features.text is not None and not self.features.columns
        is_linear = not isinstance(self.machines, KernelMachines)
        return has_class_scores and is_text_alone and (is_linear or bool(self.features.embedding))

    @property
    def tuned_curves(self) -> Curves:
        if self.curve is None:
            raise ValueError(
                "Only a classifier that was tuned on validation rows can keep to a precision or a "
                "recall."
            )
        return self.curve

    def abstention(self, precision: float, label: Any = None) -> Abstention:
        curves = self.tuned_curves
        return curves.abstention(precision, None if label is None else self.position_of(label))

    def position_of(self, label: Any) -> int:
        if (position := self._positions.get(label)) is None:
            raise ValueError(f"{label!r:.50} is not one of the model's classes.")
        return int(position)

    @cached_property
    def _positions(self) -> ByValue[int]:
        labels = [] if isinstance(self.decision, Estimate) else self.decision.classes.tolist()
        return ByValue({label: position for position, label in enumerate(labels)})

    def _outputs(self, rows: Inputs, supervision: Supervision) -> Floats:
        if self.cascade and not isinstance(self.decision, Estimate):
            (first, gate), second = self.cascade, self.without_cascade
            return gate.blend(
                self.decision,
                first._outputs(rows, supervision),
                lambda unsure: second._outputs(rows.take(unsure), supervision),
            )
        if self._text_scorer:
            return self._text_scorer.scores(rows.fields, supervision)
        if rows.size == 0:
            return np.zeros((0, len(self.machines.intercepts)))
        return self.machines.scores(self.features.matrix(rows, supervision), supervision.threads)

    @cached_property
    def _text_scorer(self) -> text.Scorer | None:
        features, machines = self.features, self.machines
        is_words_alone = not (features.columns or features.embedding)
        if not (features.text and is_words_alone and isinstance(machines, LinearMachines)):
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
    parts = (x.rows(start, start + step) for start in range(0, x.shape[0], step))
    return np.concatenate([function(machines.scores(part, threads)) for part in parts])


def _chunk_size(machines: Machines) -> int:
    return max(1, scores_at_a_time() // len(machines.intercepts))
