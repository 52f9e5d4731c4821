"""The terms behind a score, and behind a class."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Matrix, Supervision
from softmargin.data.inputs import Inputs
from softmargin.models.decisions import Decision, Estimate
from softmargin.models.features import Term
from softmargin.models.machines import KernelMachines
from softmargin.models.model import Model
from softmargin.models.trees import TreeMachines

SHOWN_TERMS = 10
# For each output, the features whose weights times a sign are largest, and those products.
Largest = Iterator[tuple[NDArray[np.intp], Floats]]


@dataclass(frozen=True, repr=False)
class Explanation:
    """What makes up one row's score. It prints as a short table.

    Attributes
    ----------
    label : object
        The class that is explained, or None for an estimate.
    score, intercept : float
        The intercept and the terms' weights add up to the score.
    terms : list of `Term`
        The strongest first.
    """

    label: Any
    score: float
    intercept: float
    terms: list[Term]

    def to_text(self, most_terms: int = SHOWN_TERMS) -> str:
        """A line for the score, for each of the strongest terms, and for the rest."""
        shown, others = self.terms[:most_terms], self.terms[most_terms:]
        lines = [
            (self.score, "estimate" if self.label is None else f"score for {self.label!r}"),
            *((term.weight, describe(term)) for term in shown),
            *[(sum(term.weight for term in others), f"{len(others)} other terms")][: len(others)],
            (self.intercept, "intercept"),
        ]
        width = max(len(f"{number:+.3f}") for number, _ in lines)
        return "\n".join(f"{number:+{width}.3f}  {text}" for number, text in lines)

    def __repr__(self) -> str:
        return self.to_text()


def describe(term: Term) -> str:
    if term.kind == "embedding":
        return "the embedding"
    place = "" if term.column is None else f" in {term.column!r}"
    return f"{term.text!r}{' (characters)' if term.kind == 'characters' else ''}{place}"


def can_explain(model: Model) -> bool:
    return not isinstance(model.machines, KernelMachines) and not model.is_pairwise


def explain(model: Model, row: Inputs, label: Any = None) -> Explanation:
    """One row's score for a label, by default the highest."""
    stage, gate = model.stage_for(row)
    if gate and not isinstance(model.decision, Estimate):
        found = explain(replace(stage, decision=model.decision), row, label)
        terms = [term._replace(weight=gate.scale * term.weight) for term in found.terms]
        output, sign = _places(stage, model.decision)[found.label]
        score = sign * float(model.map_outputs(row, 1, lambda outputs: outputs)[0, output])
        return Explanation(found.label, score, score - sum(term.weight for term in terms), terms)
    places = _places(model, model.decision, allows_kernel=model.features.embedding is not None)
    if label is None and not isinstance(model.decision, Estimate):
        label = list(places)[model.map_outputs(row, 1, model.decision.scores).argmax()]
    if label not in places:
        raise ValueError(f"{label!r} is not one of the model's classes.")
    output, sign = places[label]
    x = sparse.csr_array(model.features.matrix(row, Supervision()).array(), dtype=np.float64)
    machines = model.machines
    if isinstance(machines, KernelMachines):  # of the embedding alone, which is one term
        intercept = sign * float(machines.intercepts[output])
        score = sign * float(machines.scores(Matrix.of(x.toarray()), 1)[0, output])
        weights = np.full(x.nnz, (score - intercept) / max(x.nnz, 1))
    elif isinstance(machines, TreeMachines):
        # Its score is not linear, so the terms get its slopes at this row.
        slopes = machines.slopes(Matrix.of(x), output)
        weights = x.data * (machines.nodes.weights.array()[x.indices] @ slopes)
        intercept = float(machines.scores(Matrix.of(x), 1)[0, output] - weights.sum())
    else:
        weights = sign * x.data * _dense_rows(machines.weights, x.indices)[:, output]
        intercept = sign * float(machines.intercepts[output])
    terms = _strongest_first(model.features.terms(x.indices, weights, row.fields))
    return Explanation(label, intercept + float(weights.sum()), intercept, terms)


def top_terms(model: Model, count: int, characters: bool = False) -> dict[Any, list[Term]]:
    """For each class; or for an estimate, those that make it "lower" and "higher".

    Hashed terms are left out, since the model does not know their text.
    """
    places = _places(model, model.decision)
    if isinstance(model.decision, Estimate):
        places = {"lower": (0, -1), "higher": (0, 1)}
    features, text = model.features, model.features.text
    spans = [
        (start, start + block.vocabulary.named)
        for block, start, _ in (text.spans if text else ())
        if characters or block.has_words
    ]
    spans.append((features.text_width, features.named_width))
    candidates = np.concatenate([np.arange(*span) for span in spans])
    signs = {sign for _, sign in places.values()}
    machines = model.machines
    assert not isinstance(machines, KernelMachines)
    weights = machines.leaf_weights() if isinstance(machines, TreeMachines) else machines.weights
    find = _largest_sparse if weights.is_sparse else _largest_dense
    tops = {
        sign: [
            _strongest_first(features.terms(at[own > 0], own[own > 0]))
            for at, own in find(weights, candidates, count, sign)
        ]
        for sign in signs
    }
    return {label: tops[sign][output] for label, (output, sign) in places.items()}


def _places(
    model: Model, decision: Decision, *, allows_kernel: bool = False
) -> dict[Any, tuple[int, int]]:
    """Each class's output and sign. The first of two has the negative of their one output."""
    if not (allows_kernel or can_explain(model)):
        raise ValueError("Only a linear model that is not pairwise has a weight for each term.")
    if isinstance(decision, Estimate):
        return {None: (0, 1)}
    labels = decision.classes.tolist()
    if decision.outputs < len(labels):
        return {labels[0]: (0, -1), labels[1]: (0, 1)}
    return {label: (output, 1) for output, label in enumerate(labels)}


def _largest_sparse(table: Matrix, features: NDArray[np.intp], count: int, sign: int) -> Largest:
    by_output = table.array()[features].T.tocsr()
    for start, stop in pairwise(by_output.indptr.tolist()):
        weights = sign * by_output.data[start:stop].astype(np.float64)
        kept = np.argpartition(-weights, count)[:count] if len(weights) > count else slice(None)
        yield features[by_output.indices[start:stop][kept]], weights[kept]


def _largest_dense(table: Matrix, features: NDArray[np.intp], count: int, sign: int) -> Largest:
    outputs = table.shape[1]
    best = np.zeros((outputs, 0), np.intp)
    highest: Floats = np.zeros((outputs, 0))
    # Reading one output at a time would touch all the weights each time.
    for chunk in np.array_split(features, 1 + len(features) * outputs // 2**22):
        weights = sign * table.values[chunk].T
        highest = np.hstack([highest, weights])
        best = np.hstack([best, np.broadcast_to(chunk, weights.shape)])
        if highest.shape[1] > count:
            kept = np.argpartition(-highest, count, axis=1)[:, :count]
            highest, best = np.take_along_axis(highest, kept, 1), np.take_along_axis(best, kept, 1)
    return zip(best, highest, strict=True)


def _strongest_first(terms: list[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: (-abs(term.weight), term.text))


def _dense_rows(table: Matrix, features: NDArray[np.integer]) -> NDArray[np.floating]:
    rows = table.array()[features]
    return np.asarray(rows.toarray() if table.is_sparse else rows)
