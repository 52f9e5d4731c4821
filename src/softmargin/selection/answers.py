"""A model's answers to test rows, with all that a report needs of their scores."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Targets, flatten, read_targets
from softmargin.models.answering import Answerer, Demands
from softmargin.models.decisions import ManyLabels, OneLabel, top_classes
from softmargin.models.model import Model
from softmargin.selection.classes import RANKS
from softmargin.selection.findings import Answers, Ranking

RARE = 0.2  # of the commonest class's rows
MAX_CURVES, MIN_ROWS_FOR_A_CURVE = 4, 5


def answers_of(
    model: Model, rows: Inputs, truth: Targets, threads: int | None, demands: Demands
) -> tuple[Answers, NDArray[Any] | None]:
    """With several labels a row, also each row's best labels."""
    decision, answerer = model.decision, Answerer(model, demands)
    rare = _rare_classes(decision, truth) if isinstance(decision, OneLabel) else {}
    parts: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for chunk, outputs in model.chunks(rows, threads):
        parts["predicted"].append(predicted := answerer.of_outputs(chunk, outputs, threads))
        if isinstance(decision, ManyLabels):
            parts["top"].append(top_classes(decision, outputs, max(RANKS)))
        elif isinstance(decision, OneLabel):
            sureness = _sureness(decision, outputs)
            parts["rare"].append(sureness[:, list(rare.values())])
            if decision.calibration:
                places = list(map(model.position_of, predicted.tolist()))
                parts["confidence"].append(sureness[np.arange(len(places)), places])
    found = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    predicted = read_targets(found["predicted"], "the predictions")
    if not isinstance(decision, ManyLabels):
        curves = {k: Ranking(found["rare"][:, at], truth == k) for at, k in enumerate(rare)}
        return Answers(truth, predicted, found.get("confidence"), rare_classes=curves), None
    ranked = decision.classes[found["top"]["position"]]
    hits = [
        label in own for own, best in zip(truth, ranked.tolist(), strict=True) for label in best
    ]
    top = Ranking(found["top"]["value"].ravel(), np.array(hits))
    return Answers(truth, predicted, None, top), ranked


def _sureness(decision: OneLabel, outputs: Floats) -> Floats:
    if decision.calibration:
        return decision.probabilities(outputs)
    scores = decision.scores(outputs)
    return scores - scores[:, ::-1] if scores.shape[1] == 2 else scores


def _rare_classes(decision: OneLabel, truth: Targets) -> dict[Any, int]:
    """The rarer of two, or else the rarest few. Each with its position."""
    counts, labels = Counter(flatten(truth)[1].tolist()), decision.classes.tolist()
    places = {label: place for place, label in enumerate(labels)}
    rising = sorted(labels, key=lambda label: (counts[label], -places[label]))
    if len(labels) == 2:
        rare = rising[:1]
    else:
        rare = [label for label in rising if counts[label] < RARE * counts[rising[-1]]]
    rare = [label for label in rare if counts[label] >= MIN_ROWS_FOR_A_CURVE]
    return {label: places[label] for label in rare[:MAX_CURVES]}
