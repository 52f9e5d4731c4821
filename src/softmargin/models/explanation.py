"""The terms behind a score, and behind a class."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Supervision
from softmargin.models.decisions import Decision
from softmargin.models.text_features import Fields, TextFeatures
from softmargin.models.text_machines import TextMachines

SHOWN_TERMS = 10


class Term(NamedTuple):
    text: str
    weight: float
    kind: str  # "words" or "characters"
    column: str | None  # None for all the text


@dataclass(frozen=True, repr=False)
class Explanation:
    """The intercept and the terms' weights add up to the score. The strongest term is first."""

    label: Any
    score: float
    intercept: float
    terms: list[Term]

    def __repr__(self) -> str:
        shown, others = self.terms[:SHOWN_TERMS], self.terms[SHOWN_TERMS:]
        lines = [
            (self.score, f"score for {self.label!r}"),
            *((term.weight, _describe(term)) for term in shown),
            (sum(term.weight for term in others), f"{len(others)} other terms"),
            (self.intercept, "intercept"),
        ]
        return "\n".join(f"{number:+7.3f}  {text}" for number, text in lines)


def explain(model: TextMachines, decision: Decision, row: Fields, label: Any) -> Explanation:
    labels = decision.classes.tolist()
    if label is None:
        label = labels[model.map_outputs(row, 1, decision.scores).argmax()]
    if label not in labels:
        raise ValueError(f"{label!r} is not one of the model's classes.")
    output, sign = _outputs_and_signs(decision)[labels.index(label)]
    x = model.features.matrix(row, Supervision())
    columns = x.array().indices
    weights = sign * x.values * _weights(model, columns)[:, output].astype(np.float64)
    terms = sorted(_terms(model.features, columns, weights), key=lambda term: -abs(term.weight))
    intercept = sign * float(model.machines.intercepts[output])
    return Explanation(label, intercept + float(weights.sum()), intercept, terms)


def top_terms(
    model: TextMachines, decision: Decision, count: int, characters: bool
) -> dict[Any, list[Term]]:
    places = _outputs_and_signs(decision)
    tops = {sign: _top_terms(model, count, sign, characters) for sign in {places[0][1], 1}}
    labels = decision.classes.tolist()
    return {label: tops[sign][output] for label, (output, sign) in zip(labels, places, strict=True)}


def _outputs_and_signs(decision: Decision) -> list[tuple[int, int]]:
    """For each class. The first of two is scored by the negative of their one output."""
    if decision.outputs < len(decision.classes):
        return [(0, -1), (0, 1)]
    return [(output, 1) for output in range(decision.outputs)]


def _top_terms(model: TextMachines, count: int, sign: int, characters: bool) -> list[list[Term]]:
    """For each output, the terms whose weights have that sign and are largest."""
    features, outputs = model.features, len(model.machines.intercepts)
    spans = zip(features.blocks, features.starts, features.starts[1:], strict=False)
    columns = np.concatenate(
        [np.arange(start, end) for block, start, end in spans if characters or block.has_words]
    )
    # Reading one output's weights for every term would touch all the weights each time.
    best = np.zeros((outputs, 0), np.intp)
    highest: Floats = np.zeros((outputs, 0))
    for chunk in np.array_split(columns, 1 + len(columns) * outputs // 2**22):
        weights = sign * _weights(model, chunk).T
        highest = np.hstack([highest, weights])
        best = np.hstack([best, np.broadcast_to(chunk, weights.shape)])
        if highest.shape[1] > count:
            kept = np.argpartition(-highest, count, axis=1)[:, :count]
            highest, best = np.take_along_axis(highest, kept, 1), np.take_along_axis(best, kept, 1)
    lists = (_terms(features, at[w > 0], w[w > 0]) for at, w in zip(best, highest, strict=True))
    return [sorted(terms, key=lambda term: (-term.weight, term.text)) for terms in lists]


def _weights(model: TextMachines, columns: NDArray[np.integer]) -> NDArray[np.floating]:
    rows = model.machines.weights.array()[columns]
    return np.asarray(rows.toarray() if model.machines.weights.is_sparse else rows)


def _terms(features: TextFeatures, columns: NDArray[np.integer], weights: Floats) -> list[Term]:
    terms = []
    for block, start, end in zip(
        features.blocks, features.starts, features.starts[1:], strict=False
    ):
        is_own = (columns >= start) & (columns < end)
        texts = block.vocabulary.terms_at(columns[is_own] - start)
        kind, column = "words" if block.has_words else "characters", features.column_of(block)
        pairs = zip(texts, weights[is_own].tolist(), strict=True)
        terms += [Term(text, weight, kind, column) for text, weight in pairs]
    return terms


def _describe(term: Term) -> str:
    place = "" if term.column is None else f" in {term.column!r}"
    return f"{term.text!r}{' (characters)' if term.kind == 'characters' else ''}{place}"
