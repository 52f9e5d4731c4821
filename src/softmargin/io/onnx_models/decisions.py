"""Labels, scores and probabilities as a graph, from the machines' outputs.

It follows `models.decisions`, csrc/base/votes.hpp and csrc/base/probabilities.cpp.
"""

from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from softmargin.io.onnx_models.graph import DOUBLE, INT64, Graph
from softmargin.models.calibration import KNOTS, SLOPES
from softmargin.models.decisions import LABEL_KNOTS, ManyLabels, OneLabel

IMPOSSIBLE = -700.0  # a log probability whose exponential is just above zero
WINNERS_LEAD = 1e-9


def label_type(decision: OneLabel | ManyLabels) -> int:
    is_text = isinstance(decision, OneLabel) and label_values(decision.classes).dtype == object
    return TensorProto.STRING if is_text else INT64


def label_values(classes: NDArray[Any]) -> NDArray[Any]:
    """Strings, or else 64-bit integers, which is what skl2onnx makes of truth values too."""
    labels = classes.tolist()
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    for label in labels:
        is_whole = isinstance(label, Real) and float(label).is_integer()
        if classes.dtype.kind in "mM" or not (is_whole and -(2**63) <= label < 2**63):
            raise ValueError(
                f"Labels in ONNX are all strings or all 64-bit integers, which {label!r:.60} "
                f"(of type {classes.dtype}) does not fit. Train on the labels as strings."
            )
    return np.array(labels, np.int64)


def scores(graph: Graph, decision: OneLabel | ManyLabels, outputs: str) -> str:
    """Rows × classes. Two classes get −s and s, as is usual in ONNX."""
    if isinstance(decision, ManyLabels):
        return outputs
    if len(decision.classes) == 2:
        return graph.op("Mul", outputs, [-1.0, 1.0])
    return _votes(graph, outputs, len(decision.classes)) if decision.pairwise else outputs


def labels(graph: Graph, decision: OneLabel | ManyLabels, scores: str) -> str:
    """One for each row, or a matrix of truth values."""
    if isinstance(decision, OneLabel):
        winners = graph.op("ArgMax", scores, axis=1, keepdims=0)
        return graph.op("Gather", label_values(decision.classes), winners)
    marks = graph.op("Greater", scores, decision.thresholds.astype(np.float64))
    if not decision.needs_one:
        return marks
    return graph.op("Or", marks, graph.is_highest(scores, decision.outputs))


def probabilities(graph: Graph, decision: OneLabel | ManyLabels, outputs: str) -> str:
    if isinstance(decision, ManyLabels):
        return _label_probabilities(graph, decision, outputs)
    calibration, count = decision.calibration, len(decision.classes)
    assert calibration is not None
    if decision.shifts is not None:
        outputs = graph.op("Sub", outputs, decision.shifts)
    terms = []
    if count == 2:
        ranks = margins = graph.op("Mul", outputs, [0.0, 1.0])
    elif decision.pairwise:
        ranks = _votes(graph, outputs, count)
        margins = graph.reduce("ReduceMin", _margins(graph, outputs, count), 2, keep=False)
        terms.append(graph.op("Mul", ranks, float(calibration.factors[SLOPES])))
    else:
        ranks = margins = outputs
    for (low, high), slope in zip(pairwise(KNOTS), calibration.factors[:SLOPES], strict=True):
        terms.append(graph.op("Mul", graph.op("Clip", margins, low, high), float(slope)))

    logits = graph.op("Where", calibration.is_possible, graph.op("Sum", *terms), -np.inf)
    logits = graph.op("Sub", logits, graph.reduce("ReduceMax", logits, 1))
    # Votes and margins can disagree. The class with the highest score must still lead.
    logits = graph.op("Clip", logits, IMPOSSIBLE, -WINNERS_LEAD)
    logits = graph.op("Where", graph.is_highest(ranks, count), 0.0, logits)
    if calibration.offsets is not None:
        logits = graph.op("Add", logits, calibration.offsets)
    return graph.op("Softmax", logits, axis=1)


def _label_probabilities(graph: Graph, decision: ManyLabels, outputs: str) -> str:
    logits = graph.op("Mul", outputs, float(decision.slope))
    logits = graph.op("Add", logits, float(decision.offset))
    if decision.bends is not None:
        for knot, bend in zip(LABEL_KNOTS, decision.bends.tolist(), strict=True):
            excess = graph.op("Clip", graph.op("Sub", outputs, knot), 0.0)
            logits = graph.op("Add", logits, graph.op("Mul", excess, bend))
    return graph.op("Sigmoid", logits)


def _votes(graph: Graph, outputs: str, classes: int) -> str:
    """Each class's wins, plus its summed margins squeezed into (−1/3, 1/3) to break ties."""
    pairs, is_first = _pairs_by_class(classes)
    # An output of exactly 0 is a win for the first of its pair.
    second_wins = graph.op("Gather", graph.op("Less", outputs, 0.0), pairs, axis=1)
    wins = graph.cast(graph.op("Xor", second_wins, is_first), DOUBLE)
    total = graph.reduce("ReduceSum", _margins(graph, outputs, classes), 2, keep=False)
    bound = graph.op("Mul", graph.op("Add", graph.op("Abs", total), 1.0), 3.0)
    votes = graph.reduce("ReduceSum", wins, 2, keep=False)
    return graph.op("Add", votes, graph.op("Div", total, bound))


def _margins(graph: Graph, outputs: str, classes: int) -> str:
    """Rows × classes × rivals: by how much each class beats each rival."""
    pairs, is_first = _pairs_by_class(classes)
    return graph.op("Mul", graph.op("Gather", outputs, pairs, axis=1), np.where(is_first, 1.0, -1))


def _pairs_by_class(classes: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Classes × rivals: the output of that pair, and whether the class is its first."""
    first, second = np.triu_indices(classes, 1)
    pairs = np.zeros((classes, classes - 1), np.int64)
    pairs[first, second - 1] = pairs[second, first] = np.arange(len(first))
    return pairs, np.arange(classes - 1) >= np.arange(classes)[:, None]
