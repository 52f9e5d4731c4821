"""Choosing which texts the words may answer alone, from both stages' validation outputs."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats, Matrix
from softmargin.models.cascade import Gate
from softmargin.models.decisions import Estimate, ManyLabels, OneLabel
from softmargin.models.model import Model
from softmargin.tuning.tasks import Truth

MIN_ROWS = 300
# Of all rows: those whose answer may differ from the second stage's. About half lose by it.
CHANGED_ANSWERS = 0.003
MIN_FRACTION = 0.1  # of the rows; a gate that lets fewer through is not worth a second model
MAX_FRACTION = 0.8  # Fresh texts are often harder than validation rows.
SCALES = np.geomspace(1 / 3, 3, 23)


def choose_gate(
    decision: OneLabel | ManyLabels, first: Floats, second: Floats, truth: Truth
) -> Gate | None:
    """The outputs are shifted already. Changed answers are a steadier count than errors."""
    if len(first) < MIN_ROWS:
        return None
    sureness = decision.sureness(first)
    order = np.argsort(-sureness, kind="stable")
    changes = (decision.marks(first) != decision.marks(second)).any(axis=1)[order].cumsum()
    count = int(changes.searchsorted(int(CHANGED_ANSWERS * len(first)), "right"))
    count = min(count, int(MAX_FRACTION * len(first)))
    # Above the first row too many, since that one may tie with others.
    if (is_sure := sureness > sureness[order[count]]).mean() < MIN_FRACTION:
        return None
    least = float(sureness[is_sure].min())

    marks = truth.marks(decision)[is_sure]
    is_given, weights = decision.marks(first[is_sure]), truth.weights[is_sure]
    weights = np.broadcast_to(weights[:, None], is_given.shape)[is_given]
    # As in Platt's method, no label is quite certain.
    doubt = 1 / (len(weights) + 2)
    is_right = np.where(marks[is_given], 1 - doubt, doubt)

    def log_loss(gate: Gate) -> float:
        outputs = gate.rescaled(decision, first[is_sure])
        chances = decision.probabilities(outputs)[is_given].clip(1e-9, 1 - 1e-9)
        return float(-weights @ (is_right * np.log(chances) + (1 - is_right) * np.log1p(-chances)))

    return min((Gate(least, scale) for scale in (1.0, *SCALES.tolist())), key=log_loss)


def closed_to_blanks(gate: Gate, first: Model) -> Gate:
    """A text with no known term must go on to the encoder."""
    assert not isinstance(first.decision, Estimate)
    blank = Matrix.of(sparse.csr_array((1, first.features.width), dtype=np.float32))
    lead = float(first.decision.sureness(first.machines.scores(blank, 1))[0])
    return replace(gate, least_sureness=max(gate.least_sureness, lead + 1e-4))
